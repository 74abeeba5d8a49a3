"""What is known of a community before any data: which variables drive which, and the sums that matter."""

from collections.abc import Collection, Iterable

import pandas as pd

from gridlens.community.config import CommunityConfig, System
from gridlens.community.vin.layout import Component, Feature, previous

MAX_LINKED_HOMES = 10
"""Up to here every home's models see every home. Above, they see the community's totals, so cost grows linearly."""

TOTALS = {"pv": "community PV", "load": "community load"}


def with_totals(hourly: pd.DataFrame, config: CommunityConfig) -> pd.DataFrame:
    """Add the totals that a large community's models use. Homes that are silent count as average ones."""
    if len(config.systems) <= MAX_LINKED_HOMES:
        return hourly
    members = {total: _columns(config.systems.values(), channel, hourly) for channel, total in TOTALS.items()}
    return hourly.assign(**{total: hourly[own].mean(axis=1) * len(own) for total, own in members.items() if own})


def energy_components(config: CommunityConfig, known: Collection[str]) -> list[Component]:
    """Weather drives PV and load; those drive the batteries; all three drive the meters. Only `known` columns are used.

    Trees split on one feature at a time, so differences that matter, such as PV less load, are given as features.
    """
    homes = list(config.systems.values())
    weather = [name for name in config.weather if name in known]
    plans: list[tuple[str | None, list[Feature], bool, Feature]] = []
    for home in homes:
        plans += [(target, _each(weather), False, {}) for target in (home.pv, home.load)]
    for home in homes:
        neighbours = [other for other in homes if other is not home and config.shares_surplus]
        drivers = [_surplus([home], known), *_each(_columns([home], "pv", known) + _columns([home], "load", known))]
        if len(homes) > MAX_LINKED_HOMES and neighbours:
            drivers.append(
                {name: sign for name, sign in zip(TOTALS.values(), (1.0, -1.0), strict=True) if name in known}
            )
            neighbours = []
        if spare := _surplus(neighbours, known):
            drivers += [spare, {**drivers[0], **{name: w / len(neighbours) for name, w in spare.items()}}]
        levels = _each(previous(name) for name in _columns([home, *neighbours], "soc", known))
        surplus = drivers[0]
        before = {previous(name): w for name, w in surplus.items()}
        plans.append((home.battery, drivers + levels, False, {}))
        plans.append((home.soc, [*drivers, before, {**surplus, **before}, *levels], True, {}))
    for home in homes:
        surplus = _surplus([home], known)
        demand = {name: -w for name, w in surplus.items()}
        if home.battery in known and home.battery:
            features: list[Feature] = [{home.battery: 1.0}]
            demand[home.battery] = 1.0
        else:
            features = [surplus]
            for soc in _columns([home], "soc", known):
                features += [{soc: 1.0, previous(soc): -1.0}, {soc: 1.0}]
        if config.shares_surplus and len(homes) <= MAX_LINKED_HOMES:  # a meter may or may not see shared energy
            features.append(_surplus([other for other in homes if other is not home], known))
        plans.append((home.grid, features, False, demand))
    meters = dict.fromkeys(_columns(homes, "grid", known), 1.0)
    plans.append((config.grid, [meters], False, meters))

    components = []
    for target, features, is_state, baseline in plans:
        features = [feature for feature in features if feature]
        inputs = tuple(dict.fromkeys(name for feature in (*features, baseline) for name in feature if name in known))
        if target and target in known and inputs:
            components.append(Component(target, inputs, tuple(features), is_state, baseline))
    return components


def _columns(homes: Iterable[System], channel: str, known: Collection[str]) -> list[str]:
    return [name for home in homes if (name := home.channels.get(channel)) and name in known]


def _surplus(homes: list[System], known: Collection[str]) -> Feature:
    return dict.fromkeys(_columns(homes, "pv", known), 1.0) | dict.fromkeys(_columns(homes, "load", known), -1.0)


def _each(columns: Iterable[str]) -> list[Feature]:
    return [{column: 1.0} for column in columns]
