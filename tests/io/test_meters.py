from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from gridlens.errors import InputError
from gridlens.io.meters import read_meters, to_meter_table


def assert_holds(readings, table, grid):
    """pandas' own pivot is the reference."""
    for column in ("p_kw", "v_volt"):
        wide = table.pivot(index="bus", columns="time", values=column).loc[grid.buses.name[readings.bus]]
        np.testing.assert_allclose(getattr(readings, column), wide)
    np.testing.assert_array_equal(readings.time, wide.columns.tz_localize(None))
    assert len(readings.bus) == table.bus.nunique()


def noted(readings, text):
    return any(text in note for note in readings.notes)


@pytest.mark.parametrize("seed", range(5))
def test_rows_are_joined_on_time_whatever_their_order_gaps_and_repeats(meter_table, grid, seed):
    kept = meter_table.sample(frac=0.8, random_state=seed)
    given = pd.concat([kept, kept[:3].assign(bus=" " + kept.bus[:3].str.lower())]).sample(frac=1, random_state=seed)
    before = given.copy()
    readings = read_meters(given, grid)
    assert_holds(readings, kept, grid)
    assert readings.notes == ("Merged 3 repeated rows.",)
    assert np.isnan(readings.q_kvar).all()
    pd.testing.assert_frame_equal(given, before)


def test_power_and_voltage_may_come_in_rows_of_their_own(meter_table, grid):
    apart = pd.concat([meter_table.drop(columns="p_kw"), meter_table.drop(columns="v_volt")])
    assert_holds(read_meters(apart, grid), meter_table, grid)


def test_contradicting_rows_are_both_named(meter_table, grid, tmp_path):
    pd.concat([meter_table, meter_table[2:3].assign(p_kw=9.0)]).to_csv(tmp_path / "m.csv", index=False)
    with pytest.raises(InputError, match=r"m.csv, line 4: duplicate rows for 2025-01-31T10:30.* 9 in line 26"):
        read_meters(tmp_path / "m.csv", grid)


@pytest.mark.parametrize(("factor", "form"), [(3**0.5, "line-to-line"), (3**0.5 / 400, "per unit"), (1e-3, "kV")])
def test_each_meters_form_of_voltage_is_recognised(meter_table, grid, factor, form):
    readings = read_meters(meter_table.assign(v_volt=meter_table.v_volt * np.repeat([factor, factor, 1], 8)), grid)
    assert_holds(readings, meter_table, grid)
    assert readings.notes == (f"Converted the voltage of 2 meters from {form}.",)


def test_outages_and_placeholders_are_unknown(meter_table, grid):
    given = meter_table.copy()
    given.loc[:5, "v_volt"], given.loc[9, "v_volt"], given.loc[10, "p_kw"] = 0, 6553.5, -999_999
    meter_table.loc[[0, 1, 2, 3, 4, 5, 9], "v_volt"] = meter_table.loc[10, "p_kw"] = np.nan
    readings = read_meters(given, grid)
    assert_holds(readings, meter_table, grid)
    assert noted(readings, "6 readings of 0 V") and noted(readings, "1 voltage reading") and noted(readings, "1 value")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(p_kw=t.p_kw * 1000), "column 'p_kw': the values look like watts, not kW.*p_w"),
        (lambda t: t.assign(p_kw=t.p_kw * 1000 / 6), "a typical customer would draw"),
        (lambda t: t.assign(p_kw=t.p_kw / 1000), "look like MW, not kW"),
        (lambda t: t.assign(q_kvar=t.p_kw * 1000), "look like var, not kvar"),
        (lambda t: t.assign(v_volt=t.v_volt * 10), "voltages do not fit the grid"),
        (lambda t: t.assign(v_volt=0), "no voltage reading"),
        (lambda t: t.assign(p_kw=np.nan), "no power reading"),
        (lambda t: t.assign(time=pd.NaT), "no row has a usable time"),
        (lambda t: t.assign(phase="N"), "row 1: 'N' is not a phase"),
        (lambda t: t.drop(columns=["v_volt", "bus"]), "no column 'bus', 'v_volt'.*--columns"),
        (lambda t: t.assign(bus="X" + t.bus), "no meter matches a bus of the grid: the table has 'XB2'"),
        (lambda t: t.replace({"B3": "X3", "B4": "X4"}), "row 9: 2 meters match no bus.*ignore_unknown_meters"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(meter_table, grid, change, message):
    with pytest.raises(InputError, match=message):
        read_meters(change(meter_table), grid)


def test_unknown_meters_are_set_aside_if_few_foreign_or_waived(meter_table, grid):
    one = read_meters(meter_table.replace({"B4": "X4"}), grid)
    assert_holds(one, meter_table[:16], grid)
    assert noted(
        one, "8 rows that match no bus of the grid ('X4'). If they belong to this area, their power is missing"
    )
    foreign = read_meters(pd.concat([meter_table, meter_table.assign(bus="X" + meter_table.bus)]), grid)
    assert_holds(foreign, meter_table, grid)
    assert noted(foreign, "24 rows")
    waived = read_meters(meter_table.replace({"B3": "X3", "B4": "X4"}), grid, columns={"ignore_unknown_meters": True})
    assert_holds(waived, meter_table[:8], grid)


@pytest.mark.parametrize("with_bus", [False, True])
def test_meters_of_one_bus_are_summed_and_unknown_if_one_is_missing(meter_table, grid, with_bus):
    one, other = meter_table[:8].assign(meter="H4a"), meter_table[9:16].assign(meter="H4b")
    table = pd.concat([one, other]).assign(bus="B4")
    readings = read_meters(table if with_bus else table.drop(columns="bus"), grid)
    assert grid.buses.name[readings.bus].tolist() == ["B4"]
    np.testing.assert_allclose(readings.p_kw[0], [np.nan, *(one.p_kw[1:].to_numpy() + other.p_kw.to_numpy())])
    np.testing.assert_allclose(readings.v_volt[0], table.groupby("time").v_volt.mean())


def test_a_load_with_no_meter_makes_its_bus_unknown(meter_table, grid):
    readings = read_meters(meter_table.assign(meter=np.repeat(["H2", "H3", "H4a"], 8)).drop(columns="bus"), grid)
    assert np.isnan(readings.p_kw).all(axis=1).tolist() == [False, False, True]
    assert noted(readings, "only some of its loads or meters have readings: 'B4'")


def test_a_columns_file_maps_headers_units_signs_and_dates(meter_table, grid, tmp_path):
    meter_table["time"] += pd.Timedelta(days=1)
    export = {
        "Zeit": meter_table.time.dt.tz_convert("Europe/Berlin").dt.strftime("%d/%m/%Y %H:%M"),
        "Knoten": meter_table.bus,
        "Einspeisung": -1000 * meter_table.p_kw,
        "U": meter_table.v_volt,
    }
    pd.DataFrame(export).to_csv(tmp_path / "m.csv", sep=";", decimal=",", index=False)
    (tmp_path / "c.toml").write_text(
        'timezone = "Europe/Berlin"\nday_first = true\ntime = "Zeit"\nbus = "Knoten"\nv_volt = "U"\n'
        'p_kw = { column = "Einspeisung", unit = "W", reversed = true }'
    )
    assert_holds(read_meters(tmp_path / "m.csv", grid, columns=tmp_path / "c.toml"), meter_table, grid)


def test_a_unit_in_the_header_is_used_and_a_stated_unit_is_trusted(meter_table, grid):
    in_watts = meter_table.assign(**{"P (W)": 1000 * meter_table.p_kw}).drop(columns="p_kw")
    assert_holds(read_meters(in_watts, grid), meter_table, grid)
    tiny = meter_table.assign(p_kw=meter_table.p_kw / 1000)
    assert_holds(read_meters(tiny, grid, columns={"p_kw": {"unit": "kW"}}), tiny, grid)


def test_all_mistakes_in_a_columns_file_are_listed(meter_table, grid):
    with pytest.raises(InputError) as caught:
        read_meters(meter_table, grid, columns={"power": "P", "p_kw": {"unit": "kVA"}, "day_first": "yes", "bus": 3})
    assert [problem.place for problem in caught.value.problems] == ["'power'", "'p_kw'", "'day_first'", "'bus'"]


@pytest.mark.parametrize("order", [["bus", "time"], ["time", "bus"]])
def test_every_meter_passes_through_the_repeated_hour(meter_table, grid, order):
    meter_table["time"] += pd.Timestamp("2025-10-26 00:00", tz="UTC") - meter_table.time[0]
    table = meter_table.drop(index=[1, 14]).sort_values(order)
    local = table.assign(time=table.time.dt.tz_convert("Europe/Berlin").dt.tz_localize(None))
    assert_holds(read_meters(local, grid, timezone="Europe/Berlin"), table, grid)


def test_time_stamps_that_are_seconds_off_are_joined(meter_table, grid):
    table = pd.concat([meter_table, meter_table[:16].replace({"B2": "B1", "B3": "LV"})])
    late = table.assign(time=table.time + pd.to_timedelta(np.arange(40) - 20, "s"))
    readings = read_meters(late, grid)
    assert_holds(readings, table, grid)
    assert noted(readings, "to 15 minutes, by at most 20 s")


def test_writing_is_the_inverse_of_reading(meter_table, grid):
    table = meter_table.assign(bus=np.repeat(["B2", "B2", "B4"], 8), angle_deg=-150.0).drop(index=3)
    table.insert(2, "phase", np.repeat(["A", "C", "ABC"], [7, 8, 8]))
    readings = read_meters(table.replace({"A": "L1", "ABC": ""}), grid)
    pd.testing.assert_frame_equal(to_meter_table(readings, grid), table.reset_index(drop=True), check_dtype=False)


def test_cells_may_state_the_unit_that_their_header_does_not(meter_table, grid):
    typed = meter_table[["time", "bus"]].assign(
        Power=(1000 * meter_table.p_kw).map("{:.0f} W".format), v_volt=meter_table.v_volt.map("{} V".format)
    )
    assert_holds(read_meters(typed, grid), meter_table, grid)


def test_accents_match_however_they_are_stored(meter_table, grid):
    renamed = replace(grid, buses=grid.buses.with_row(3, name="S\u00fcd"))
    assert read_meters(meter_table.replace({"B2": "Su\u0308d"}), renamed).bus.tolist() == [3, 4, 5]
