"""Whatever happens to a file, reading it gives a result or an InputError."""

import json
import random
from contextlib import suppress

import pandapower as pp
import pytest

from gridlens.errors import InputError
from gridlens.io.meters import read_meters
from gridlens.io.pandapower import read_pandapower

ROUNDS = 200
SCRAPS = [b"", b"\n", b",", b";", b'"', b"-", b"e999", b"e300", b"0", b"9" * 30, b".", b"/", b":", b" ", b"\xff", b"\0"]
CELLS = [None, "", "x", -1, 0, 7, 1e308, 10**400, 0.5, True, [], {}, [1], "l", float("nan")]


@pytest.mark.parametrize("name", ["m.csv", "m.txt", "m.csv.gz", "m.parquet", "m.xlsx"])
def test_meter_tables(meter_table, grid, tmp_path, name):
    path, table = tmp_path / name, meter_table.assign(time=meter_table.time.dt.tz_localize(None))
    if name == "m.txt":
        table.to_csv(path, index=False, sep=";", decimal=",", date_format="%d/%m/%Y %H:%M")
    else:
        {"m.parquet": table.to_parquet, "m.xlsx": table.to_excel}.get(name, table.to_csv)(path, index=False)
    original, rng = path.read_bytes(), random.Random(0)
    for _ in range(ROUNDS):
        content = bytearray(original)
        for _ in range(rng.randint(1, 3)):
            at, scrap = rng.randrange(len(content)), rng.choice(SCRAPS)
            content[at : at + rng.choice([len(scrap), 0, 3])] = scrap
        path.write_bytes(content)
        with suppress(InputError):
            read_meters(path, grid, timezone=rng.choice([None, "Europe/Berlin"]))


def test_grids(original_net, tmp_path):
    original, rng = json.loads(pp.to_json(original_net))["_object"], random.Random(0)
    kinds = ["bus", "line", "trafo", "switch", "ext_grid", "load", "sgen"]
    for _ in range(2 * ROUNDS):
        kind = rng.choice(kinds)
        table = json.loads(original[kind]["_object"])
        cells = rng.choice([table["index"], table["columns"], table["data"], *[rng.choice(table["data"])] * 5])
        cells[rng.randrange(len(cells))] = rng.choice(CELLS)
        entries = {key: original[key] for key in kinds} | {kind: original[kind] | {"_object": json.dumps(table)}}
        if rng.random() < 0.1:
            entries[rng.choice([*kinds, "f_hz", "version", "bus_geodata", "impedance"])] = rng.choice(CELLS)
        (tmp_path / "grid.json").write_text(json.dumps({"_object": entries}))
        with suppress(InputError):
            read_pandapower(tmp_path / "grid.json")
