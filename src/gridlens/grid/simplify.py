"""Thins out an area that a GIS has drawn with a bus at every bend of a cable."""

from dataclasses import replace

import numpy as np

from gridlens.grid.area import SUPPLY, Area
from gridlens.grid.model import Flags

_SPACING_KM = 0.015


def simplified(area: Area, needed: Flags) -> Area:
    """Drop the dead ends, and join short sections in a row into the last of them, keeping the `needed` nodes.

    A dropped bus counts as part of the node above it. `area` is as `find_areas` gives it, with parents first.
    """
    tree = area.size - 1
    kept = needed | np.isin(
        np.arange(area.size), [SUPPLY, *area.down[area.line < 0], *area.up[tree:], *area.down[tree:]]
    )
    live = np.append(True, area.below[:tree, kept].any(axis=1))
    kept |= np.bincount(area.up[:tree][live[1:]], minlength=area.size) > 1
    kept[area.up[:tree][live[1:] & (area.length_km[:tree] > _SPACING_KM)]] = True

    per_km = np.stack([area.r_ohm_per_km, area.x_ohm_per_km, area.c_nf_per_km, np.ones(len(area.up))])
    totals = np.vstack([per_km * area.length_km, area.zero_ratio * per_km[:2] * area.length_km])
    anchor, joined_into = np.arange(area.size), np.arange(len(area.up))
    for node, parent in enumerate(area.up[:tree].tolist(), 1):
        if not kept[parent]:
            totals[:, node - 1] += totals[:, parent - 1]
        kept[node] |= live[node] and totals[3, node - 1] >= _SPACING_KM
        anchor[node] = node if kept[node] else anchor[parent]
    for node in np.flatnonzero(live)[:0:-1].tolist():
        if not kept[parent := area.up[node - 1]]:
            joined_into[parent - 1] = joined_into[node - 1]

    stays = np.append(kept[1:], np.ones(len(area.up) - tree, bool))
    node_number, branch_number = np.cumsum(kept) - 1, np.where(stays, np.cumsum(stays) - 1, -1)
    r_ohm, x_ohm, c_nf, length_km, *zero_ohm = totals[:, stays]
    safe_km = np.maximum(length_km, 1e-12)
    return replace(
        area,
        bus=area.bus[kept],
        node_of_bus=np.append(node_number[anchor], -1)[area.node_of_bus],
        line=area.line[stays],
        branch_of_line=np.append(branch_number[joined_into], -1)[area.branch_of_line],
        up=node_number[anchor[area.up[stays]]],
        down=node_number[area.down[stays]],
        length_km=length_km,
        r_ohm_per_km=r_ohm / safe_km,
        x_ohm_per_km=x_ohm / safe_km,
        c_nf_per_km=c_nf / safe_km,
        zero_ratio=np.array(zero_ohm) / np.where(np.array([r_ohm, x_ohm]) > 0, [r_ohm, x_ohm], np.nan),
        no_load_pu=area.no_load_pu[stays],
        open_nf=np.bincount(node_number[anchor], area.open_nf).astype(float),
    )
