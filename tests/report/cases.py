"""A grid and its readings for every kind of finding."""

from dataclasses import fields, replace

import numpy as np
from check.planting import TIME, changed, readings_of, village, with_open_tie

import gridlens
from gridlens.grid.edits import Reconnect, ScaleResistance, SetPhase, SetSwitch, edited
from gridlens.grid.topology import find_areas
from gridlens.io.meters import to_meter_table
from gridlens.io.pandapower import to_pandapower_json
from gridlens.simulate import profiles


def check(folder, model, readings):
    (folder / "grid.json").write_text(to_pandapower_json(model))
    return gridlens.check(folder / "grid.json", to_meter_table(readings, model))


def weak_village():
    """With thin cables, so that every error shows plainly."""
    grid = village(0)
    return replace(grid, lines=replace(grid.lines, r_ohm_per_km=2.5 * grid.lines.r_ohm_per_km))


def way_to_far_home(grid):
    """The lines from the busbar to the customer farthest from it."""
    (area,) = find_areas(grid)
    homes = area.node_of_bus[grid.customers.bus[grid.customers.kind == "load"]]
    return area.line[area.below[:, homes[np.argmax(area.below.sum(axis=0)[homes])]]][1:]


def far_home(grid):
    return int(grid.lines.to_bus[way_to_far_home(grid)[-1]])


def misconnected_line():
    model = weak_village()
    way = way_to_far_home(model)
    line = int(way[-4])
    edit = Reconnect(line, model.lines.from_bus[line], model.lines.from_bus[way[1]], 0.08)
    return model, readings_of(edited(model, [edit]), 0)


def wrong_impedance():
    model = weak_village()
    return model, readings_of(edited(model, [ScaleResistance(int(way_to_far_home(model)[3]), 5.0)]), 0)


def switch_state():
    model = with_open_tie(weak_village(), second_transformer=True)
    tie, opened = len(model.switches) - 1, len(model.switches) - 4
    return model, readings_of(edited(model, [SetSwitch(tie, True), SetSwitch(opened, False)]), 0)


def wrong_phase():
    truth = weak_village()
    phases = np.random.default_rng(0).choice(list("ABC"), len(truth.customers)).astype(object)
    truth = replace(truth, customers=replace(truth.customers, phases=phases))
    return edited(truth, [SetPhase(27, "ABC"[("ABC".index(phases[27]) + 1) % 3])]), readings_of(truth, 0)


def misplaced_load():
    model = village(0, 50, houses_per_joint=0.0)
    model = replace(model, lines=replace(model.lines, r_ohm_per_km=np.full(len(model.lines), 0.8)))
    far, near = far_home(model), model.lines.to_bus[way_to_far_home(model)[0]]
    return model, readings_of(model, 0, moved={near: far})


def transformer_tap():
    truth = weak_village()
    readings = readings_of(truth, 0)
    above = {field.name: np.full((1, len(TIME)), np.nan) for field in fields(readings) if field.name in _SERIES}
    above |= {"bus": [0], "phase": np.array(["ABC"], object), "v_volt": np.full((1, len(TIME)), 20_400 / np.sqrt(3))}
    readings = replace(readings, **{key: np.concatenate([getattr(readings, key), row]) for key, row in above.items()})
    return replace(truth, transformers=truth.transformers.with_row(0, tap_pos=2.0)), readings


def meter_fault():
    model = weak_village()
    return model, changed(readings_of(model, 0), far_home(model), p_kw=np.negative, q_kvar=np.negative)


def unmetered_load():
    model = weak_village()
    joint = int(model.lines.from_bus[way_to_far_home(model)[-1]])
    extra_kw = 4 * profiles.heat_pump_kw(np.random.default_rng(9), 1, TIME)[0]
    return model, readings_of(model, 0, extra_kw={joint: extra_kw})


def energised_bus():
    truth = weak_village()
    line = int(way_to_far_home(truth)[-1])
    return replace(truth, lines=truth.lines.with_row(line, in_service=False)), readings_of(truth, 0)


_SERIES = ("p_kw", "q_kvar", "angle_deg", "feed_kw", "feed_kvar")
KINDS = {
    case.__name__: case
    for case in (
        misconnected_line,
        wrong_impedance,
        switch_state,
        wrong_phase,
        misplaced_load,
        transformer_tap,
        meter_fault,
        unmetered_load,
        energised_bus,
    )
}


def with_grid(result, plane=None, **tables):
    """The same findings on a grid with some columns replaced, such as `lines={"rating_a": ...}`."""
    grid = result._grid_file.grid
    grid = replace(grid, **{name: replace(getattr(grid, name), **columns) for name, columns in tables.items()})
    return replace(result, _grid_file=replace(result._grid_file, grid=grid, plane=plane))
