import copy
import random
import re
from contextlib import suppress

import numpy as np
import pandapower as pp
import pandas as pd
import pytest

from gridlens.errors import InputError
from gridlens.grid.edits import MoveCustomer, Reconnect, ScaleResistance, SetSwitch, SetTap
from gridlens.grid.powerflow import power_flow
from gridlens.grid.topology import find_areas
from gridlens.io.pandapower import read_pandapower


@pytest.fixture(scope="session")
def original_net():
    """MV - T - LV - B1 - B2 - B3, and B1 - B4, with gapped indices and coordinates in degrees."""
    net = pp.create_empty_network()
    for index, name, east_m, north_m in [
        (900, "MV", 0, 0),
        (7, "LV", 0, 0),
        (30, "B1", 50, 0),
        (20, "B2", 100, 0),
        (2_000_000, "B3", 150, 0),
        (5, "B4", 50, 50),
    ]:
        place = (8 + east_m / 55_597.5, 60 + north_m / 111_195)
        pp.create_bus(net, 20 if name == "MV" else 0.4, name=name, index=index, geodata=place)
    pp.create_ext_grid(net, 900, vm_pu=1.02, name="supply")
    pp.create_transformer(net, 900, 7, "0.4 MVA 20/0.4 kV", name="T")
    for number, (index, one, other) in enumerate([(14, 7, 30), (3, 30, 20), (8, 2_000_000, 20), (40, 30, 5)], 1):
        pp.create_line(net, one, other, 0.05, "NAYY 4x50 SE", name=f"L{number}", index=index)
    pp.create_switch(net, 20, 8, "l", name="S1")
    pp.create_switch(net, 2_000_000, 8, "l", name="S2")
    pp.create_switch(net, 20, 3, "l", name="S3")
    for name, bus in [("H2", 20), ("H3", 2_000_000), ("H4a", 5), ("H4b", 5)]:
        pp.create_load(net, bus, 0.01, name=name)
    pp.create_sgen(net, 20, 0.004, name="PV")
    return net


@pytest.fixture
def net(original_net):
    return copy.deepcopy(original_net)


@pytest.fixture(scope="session")
def grid(original_net):
    return read_pandapower(original_net).grid


@pytest.fixture
def meter_table():
    """Three meters over eight quarter-hours, sorted by bus and time."""
    rng = np.random.default_rng(0)
    time = pd.date_range("2025-01-31 10:00", periods=8, freq="15min", tz="UTC")
    return pd.DataFrame(
        {
            "time": time.take(np.tile(np.arange(8), 3)),
            "bus": np.repeat(["B2", "B3", "B4"], 8),
            "p_kw": rng.uniform(-1, 3, 24).round(3),
            "v_volt": rng.normal(230, 2, 24).round(1),
        }
    )


@pytest.fixture(scope="session")
def solve():
    """Each low-voltage bus's voltage to neutral, by gridlens's own power flow on the model's own loads."""

    def solve(grid):
        volts = {}
        for area in find_areas(grid):
            node = area.node_of_bus[grid.customers.bus]
            p_kw = np.bincount(node[node >= 0], grid.customers.p_kw[node >= 0], area.size)[:, None]
            at_node = np.abs(power_flow(area, p_kw, 0 * p_kw, grid.sources.vm_pu[:1]))[:, 0]
            volts |= {name: at_node[i] for name, i in zip(grid.buses.name, area.node_of_bus, strict=True) if i >= 0}
        return volts

    return solve


@pytest.fixture(scope="session")
def every_edit():
    """One edit of each kind but SetPhase, for a grid with the names that the formats' small models share."""

    def every_edit(grid, switch):
        def row(table, name):
            return getattr(grid, table).name.tolist().index(name)

        return [
            Reconnect(row("lines", "L3"), row("buses", "B2"), row("buses", "B1"), 0.09),
            ScaleResistance(row("lines", "L3"), 2.5),
            ScaleResistance(row("lines", "L1"), 1.5),
            SetSwitch(row("switches", switch), True),
            MoveCustomer(row("customers", "H2"), row("buses", "B3")),
            SetTap(0, -2),
        ]

    return every_edit


@pytest.fixture(scope="session")
def fuzz():
    """Damage a file over and over. Reading it, and writing what was read, may fail only with an InputError."""
    scraps = ["", "\n", " ", "=", ".", "0", "-1", "1e308", "nan", "x", "[", "]", '"', "null", "[]", "{}", "é", "9" * 30]

    def fuzz(path, read, rounds=150):
        original, rng = re.split(r"([\w.#-]+)", path.read_text()), random.Random(0)
        for _ in range(rounds):
            words = list(original)
            for _ in range(rng.randint(1, 2)):
                at = rng.randrange(1, len(words), 2) - (rng.random() < 0.1)
                words[at] = rng.choice([rng.choice(scraps), rng.choice(original[1::2])])
            path.write_text("".join(words), encoding="utf-8")
            with suppress(InputError):
                read()

    return fuzz
