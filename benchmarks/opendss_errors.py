"""Errors planted in a feeder that OpenDSS itself drives, and what `check` finds of them.

python benchmarks/opendss_errors.py MASTER.dss [RUNS]

The feeder's loads must be single-phase. Each run is a week of ordinary meters, with every cable 10 % off. Runs take
turns: healthy; one rerouted branch; one bad joint; and a rerouted branch with four wrong phases. Exits with 1 if an
error is missed or a finding is false.
"""

import sys
import time
from pathlib import Path

import numpy as np
import opendssdirect as dss
import pandas as pd

import gridlens
from gridlens.grid.topology import find_areas
from gridlens.io.grids import read_grid
from gridlens.simulate import profiles

TIME = np.datetime64("2030-01-07", "ns") + np.timedelta64(15, "m") * np.arange(672)
PLANS = [(), ("misconnected_line",), ("wrong_impedance",), ("misconnected_line", *["wrong_phase"] * 4)]
FUSE_KW = 14.0
JOINT_OHM = 0.04
"""In each conductor and the neutral."""


def plant(rng, grid, area, kind):
    """Make the error in OpenDSS, and return the names under which it may be found."""
    homes = area.below[:, area.node_of_bus[grid.customers.bus]]
    if kind == "wrong_phase":
        dss.Loads.Name(name := rng.choice(grid.customers.name))
        bus, phase = dss.CktElement.BusNames()[0].split(".")[:2]
        dss.Command(f"Edit Load.{name} Bus1={bus}.{(int(phase) + rng.integers(2)) % 3 + 1}")
        return {name}
    # One line of each stretch between two branchings, so that a stretch with many bends is no likelier.
    stretches = np.unique(homes, axis=0, return_index=True)[1]
    branch = rng.choice([k for k in stretches if 4 <= homes[k].sum() <= 30])
    name = grid.lines.name[area.line[branch]]
    if kind == "wrong_impedance":
        (r1, x1), (r0, x0) = area.z_ohm[:, branch], area.z0_ohm[:, branch]
        ohms = f"R1={r1 + JOINT_OHM} X1={x1} R0={r0 + 4 * JOINT_OHM} X0={x0} C1=0 C0=0"
        dss.Command(f"Edit Line.{name} Units=none Length=1 {ohms}")
    else:
        gap_m = 1000 * area.length_km @ (area.below ^ area.below[:, [area.up[branch]]])
        on_mains = np.append(False, homes[: area.size - 1].sum(axis=1) >= 3)
        target = rng.choice(np.flatnonzero(on_mains & ~area.below[branch] & (gap_m > 60) & (gap_m < 200)))
        end = "Bus1" if area.end_buses(grid, branch)[0] == grid.lines.from_bus[area.line[branch]] else "Bus2"
        dss.Command(f"Edit Line.{name} {end}={grid.buses.name[area.bus[target]]}")
    return set(grid.lines.name[area.line[(homes == homes[branch]).all(axis=1)]])


def meter_table(rng, names):
    p_kw = np.minimum(1.5 * profiles.household_kw(rng, len(names), TIME), FUSE_KW)
    q_kvar = p_kw * rng.uniform(0.1, 0.4, (len(names), 1))
    supply_pu, v_volt = 1 + 0.008 * profiles.wander(rng, 1, TIME, hours=5)[0], np.empty(p_kw.shape)
    dss.Command("BatchEdit Load..* Vminpu=0.5 Vmaxpu=1.5")
    for step in range(len(TIME)):
        dss.Vsources.PU(supply_pu[step])
        for row, name in enumerate(names):
            dss.Loads.Name(name)
            dss.Loads.kW(p_kw[row, step])
            dss.Loads.kvar(q_kvar[row, step])
        dss.Solution.Solve()
        for row, name in enumerate(names):
            dss.Loads.Name(name)
            v_volt[row, step] = dss.CktElement.VoltagesMagAng()[0]
    v_volt = (v_volt * rng.normal(1, 0.0015, (len(names), 1)) + rng.normal(0, 0.23, v_volt.shape)).round(1)
    columns = {"p_kw": p_kw * rng.normal(1, 0.005, p_kw.shape), "q_kvar": q_kvar, "v_volt": v_volt}
    table = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    table = table.assign(time=pd.to_datetime(np.tile(TIME, len(names)), utc=True), meter=np.repeat(names, len(TIME)))
    return table[rng.random(len(table)) > 0.01]


def main(master, runs):
    grid, met = read_grid(master).grid, True
    (area,) = find_areas(grid)
    for run in runs:
        rng = np.random.default_rng(run)
        dss.Command("Clear")
        dss.Command(f'Redirect "{master}"')
        for name in dss.Lines.AllNames():
            dss.Lines.Name(name)
            dss.Lines.Length(dss.Lines.Length() * rng.lognormal(0, 0.1))
        errors = [(kind, plant(rng, grid, area, kind)) for kind in PLANS[run % len(PLANS)]]
        table, started = meter_table(rng, grid.customers.name), time.process_time()
        raised = [finding for finding in gridlens.check(master, table).findings if finding.probability >= 0.5]
        hits = np.array([[f.kind == kind and f.element in names for kind, names in errors] for f in raised], bool)
        hits = hits.reshape(len(raised), len(errors))
        false = [
            f"{f.kind} {f.element} ({f.evidence_sd} sd)" for f, row in zip(raised, hits, strict=True) if not row.any()
        ]
        found, seconds = hits.any(axis=0).sum(), time.process_time() - started
        print(f"run {run}: {found} of {len(errors)} found, false: {false or 'none'}, {seconds:.1f} s", flush=True)
        met &= found == len(errors) and not false
    return met


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]).resolve(), range(int(sys.argv[2]) if sys.argv[2:] else 12)))
