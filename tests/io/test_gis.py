import io
import json

import numpy as np
import pandapower as pp
import pandas as pd
import pytest
from pyproj import Geod, Transformer

from gridlens.errors import InputError
from gridlens.grid.edits import edited
from gridlens.io.grids import read_grid

NAMES = ["LV", "B1", "B2", "B3"]
EAST, NORTH = 500_000 + np.array([0, 60, 120, 120]), 5_600_000 + np.array([0, 0, 0, 80])
LON, LAT = Transformer.from_crs("EPSG:25832", "EPSG:4326", always_xy=True).transform(EAST, NORTH)


@pytest.fixture
def tables():
    return {
        "buses": pd.DataFrame({"ID": NAMES, "X": EAST, "Y": NORTH}),
        "lines": pd.DataFrame(
            {
                "Name": ["L1", "L2", "L3", "L4"],
                "From": ["LV", "b1", "B2", "LV"],
                "To": ["B1", "B2", "B3", "B3"],
                "Length [m]": [60, 60, 80, 144.5],
                "Type": "NAYY 150",
            }
        ),
        "line_types": pd.DataFrame({"type": ["nayy 150"], "R [ohm/km]": 0.208, "X [ohm/km]": 0.08}),
        "transformers": pd.DataFrame(
            {"name": ["T"], "bus": "LV", "sn_kva": 400, "tap_pos": 1, "tap_step_percent": 2.5}
        ),
        "loads": pd.DataFrame({"name": ["H2", "H3"], "bus": ["B2", "B3"], "phase": ["L2", ""], "p_kw": [9.5, 30]}),
        "switches": pd.DataFrame({"name": ["tie"], "bus": "B3", "line": "L4", "state": "open"}),
    }


@pytest.fixture(scope="module")
def expected_volts():
    net = pp.create_empty_network()
    pp.create_buses(net, 5, [0.4] * 4 + [20])
    pp.create_ext_grid(net, 4)
    pp.create_transformer_from_parameters(net, 4, 0, 0.4, 20.5, 0.4, 1, 4, 0, 0)
    pp.create_lines_from_parameters(net, [0, 1, 2], [1, 2, 3], [0.06, 0.06, 0.08], 0.208, 0.08, 0, 1)
    pp.create_loads(net, [2, 3], [0.0095, 0.03])
    pp.runpp(net, numba=False)
    return pytest.approx(dict(zip(NAMES, net.res_bus.vm_pu[:4] * 400 / 3**0.5, strict=True)), abs=0.01)


def as_folder(tables, folder):
    for name, table in tables.items():
        table.to_csv(folder / f"{name.capitalize()}.csv", sep=";", decimal=",", index=False)
    return folder


def as_workbook(tables, folder):
    with pd.ExcelWriter(folder / "grid.xlsx") as book:
        for name, table in tables.items():
            table.to_excel(book, sheet_name=name, index=False, startrow=1)
    return folder / "grid.xlsx"


def as_geojson(tables, folder):
    """In degrees, with no lengths and no bus names on the lines: the drawing says it all."""
    place = {name.casefold(): [lon, lat] for name, lon, lat in zip(NAMES, LON, LAT, strict=True)}
    features = []
    for layer, table in tables.items():
        for row in table.to_dict("records"):
            points = [place[row.pop(key).casefold()] for key in ("From", "To") if key in row]
            shape = {"type": "LineString", "coordinates": points} if points else None
            shape = {"type": "Point", "coordinates": place[row["ID"].casefold()]} if layer == "buses" else shape
            kept = {key: value for key, value in row.items() if key not in ("X", "Y", "Length [m]")}
            features.append({"type": "Feature", "properties": kept | {"layer": layer}, "geometry": shape})
    (folder / "grid.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return folder / "grid.geojson"


@pytest.mark.parametrize(("save", "crs"), [(as_folder, "EPSG:25832"), (as_workbook, "EPSG:25832"), (as_geojson, None)])
def test_each_container_gives_the_grid_that_pandapower_solves(tables, tmp_path, solve, expected_volts, save, crs):
    file = read_grid(save(tables, tmp_path), crs=crs)
    assert solve(file.grid) == expected_volts
    assert file.grid.customers.phases.tolist() == ["B", "ABC"]
    x_m, y_m = file.grid.buses.x_m[:4], file.grid.buses.y_m[:4]
    np.testing.assert_allclose(file.plane.lon_lat(x_m, y_m), [LON, LAT], atol=1e-9)
    assert np.hypot(x_m[3] - x_m[0], y_m[3] - y_m[0]) == pytest.approx(
        Geod(ellps="WGS84").line_length(LON[::3], LAT[::3]), rel=0.005
    )


def test_the_list_of_changes_repairs_the_tables(tables, tmp_path, solve, every_edit):
    file = read_grid(as_folder(tables, tmp_path) / "Lines.csv")
    assert len(file.inputs) == 6 and file.plane is None
    edits = every_edit(file.grid, "tie")
    changes = pd.read_csv(io.StringIO(file.repaired_files(edits)["repairs.csv"]))
    tables["lines"]["r_ohm_per_km"] = None
    for table, name, column, _, new in changes.itertuples(index=False):
        table = tables[table]
        table[column] = table[column].astype(object).mask(table.iloc[:, 0] == name, new.replace(".", ","))
    assert solve(read_grid(as_folder(tables, tmp_path)).grid) == pytest.approx(solve(edited(file.grid, edits)))


def test_all_plain_mistakes_are_listed_at_once(tables, tmp_path):
    tables["buses"].loc[4], tables["buses"].loc[5] = ["island", 0, 0], ["B1", 0, 0]
    tables["lines"].loc[0, "Length [m]"], tables["lines"].loc[1, "Length [m]"] = -5, 60_000
    tables["lines"].loc[3, "Type"], tables["loads"].loc[0, "bus"] = "unheard of", "B7"
    with pytest.raises(InputError) as caught:
        read_grid(as_folder(tables, tmp_path))
    for mistake in (
        "bus 'B1': the name is used more than once",
        "line 'L1': length_km is negative",
        "line 'L2': the low-voltage line is over 20 km",
        "line 'L4': the type 'unheard of' has no impedance",
        "customer 'H2': bus refers to bus 'B7'",
        "'island'",
    ):
        assert mistake in str(caught.value)


def test_an_island_alone_is_a_note(tables, tmp_path):
    tables["buses"].loc[4] = ["island", EAST[0], NORTH[0]]
    assert any("feeds 1 low-voltage bus ('island')" in note for note in read_grid(as_folder(tables, tmp_path)).notes)


@pytest.mark.parametrize(
    ("change", "crs", "message"),
    [
        (lambda t: t, "EPSG:1", "not a known coordinate system"),
        (lambda t: t, "EPSG:4326", "do not lie in"),
        (lambda t: t | {"lines": t["lines"].rename(columns={"Length [m]": "length"})}, None, "unit of 'length'"),
        (lambda t: t | {"lines": t["lines"].drop(columns="To")}, None, "no column 'to_bus'"),
        (lambda t: t | {"loads": t["loads"].drop(columns="phase").assign(phases=3)}, None, "'3' is unclear"),
        (lambda t: t | {"lines": t["lines"][:0]}, None, "element refers to line 'L4'"),
        (lambda t: {"buses": t["buses"]}, None, "no grid here"),
    ],
)
def test_what_is_unclear_is_refused(tables, tmp_path, change, crs, message):
    with pytest.raises(InputError, match=message):
        read_grid(as_folder(change(tables), tmp_path), crs=crs)


@pytest.mark.parametrize("name", ["Lines.csv", "Transformers.csv", "grid.geojson"])
def test_damaged_files(tables, tmp_path, fuzz, name):
    source = (as_geojson if name.endswith("json") else as_folder)(tables, tmp_path)
    fuzz(tmp_path / name, lambda: read_grid(source).repaired_files([]), 40)


def test_ratings_come_from_the_type_and_add_up_in_parallel(tables, tmp_path):
    tables["line_types"]["rating_a"], tables["lines"]["parallel"] = 270, [2, 1, 1, 1]
    grid_file = read_grid(as_folder(tables, tmp_path))
    assert grid_file.grid.lines.rating_a.tolist() == [540, 270, 270, 270]
    net = pp.from_json_string(grid_file.repaired_json([]))
    net.line.df = 0.5
    assert read_grid(net).grid.lines.rating_a == pytest.approx([270, 135, 135, 135])
