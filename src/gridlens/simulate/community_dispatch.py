"""Batteries that serve their own home first, and then take their share of what the neighbours have left over."""

import numpy as np


def dispatch(
    surplus_kw: np.ndarray,
    *,
    capacity_kwh: np.ndarray,
    limit_kw: np.ndarray,
    flow_share: np.ndarray,
    reserve: np.ndarray,
    efficiency: np.ndarray,
    step_h: float,
    shares_surplus: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Battery power (charging positive) and the state of charge (0 to 1) after each step, as steps by homes.

    `reserve` and the one-way `efficiency` are per home; the other arrays are steps by homes.
    """
    power_kw, soc = np.empty_like(surplus_kw), np.empty_like(surplus_kw)
    level = (1 + reserve) / 2
    for step, surplus in enumerate(surplus_kw):
        full_kw = capacity_kwh[step] / step_h
        most = np.minimum(limit_kw[step], (1 - level) * full_kw / efficiency)
        least = -np.minimum(limit_kw[step], (level - reserve) * full_kw * efficiency)
        flow = flow_share[step] * np.minimum(np.maximum(surplus, least), most)
        if shares_surplus and len(surplus) > 1 and (spare := np.maximum(surplus - np.maximum(flow, 0), 0)).any():
            offered = (spare.sum() - spare) / (len(surplus) - 1)
            flow = flow_share[step] * np.minimum(np.maximum(surplus + offered, least), most)
        level = level + np.where(flow > 0, flow * efficiency, flow / efficiency) / full_kw
        power_kw[step], soc[step] = flow, level
    return power_kw, soc


def public_exchange_kw(connection_kw: np.ndarray) -> np.ndarray:
    """Each home's part in what is left for the public grid once the homes' imports and exports have met."""
    net = connection_kw.sum(axis=1, keepdims=True)
    same_way = np.maximum(connection_kw * np.sign(net), 0)
    return net * same_way / np.maximum(same_way.sum(axis=1, keepdims=True), 1e-12)
