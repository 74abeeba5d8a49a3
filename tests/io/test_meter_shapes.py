"""The same readings in every shape that an export can have."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import gridlens
from gridlens.cli import app
from gridlens.errors import InputError
from gridlens.io.meters import read_meters
from gridlens.io.series import read_series

BUSES = ["B2", "B3", "B4"]


@pytest.fixture
def truth():
    """Power and voltage by time and bus, every five minutes for twelve hours."""
    rng, time = np.random.default_rng(0), pd.date_range("2025-01-31", periods=144, freq="5min", tz="UTC", name="time")
    p_kw = pd.DataFrame(rng.uniform(-2, 4, (144, 3)).round(3), time, pd.Index(BUSES, name="bus"))
    return p_kw, 232 - p_kw + rng.normal(0, 0.1, p_kw.shape).round(2)


def long(**wide):
    return pd.concat({name: table.stack() for name, table in wide.items()}, axis=1).reset_index()


def assert_reads(readings, p_kw, v_volt):
    for ours, theirs in ((readings.p_kw, p_kw), (readings.v_volt, v_volt)):
        ours = pd.DataFrame(ours.T, pd.DatetimeIndex(readings.time, tz="UTC")).dropna(how="all")
        np.testing.assert_array_equal(ours.index, theirs.index)
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize(
    ("p", "v", "columns"),
    [
        ("{}_p_w", "{} U [V]", None),
        ("p_w.{}", "v_volt.{}", None),
        (
            "Leistung {}",
            "Spannung {}",
            {"p_kw": {"column": "Leistung {meter}", "unit": "W"}, "v_volt": "Spannung {meter}"},
        ),
    ],
)
def test_a_wide_table(truth, grid, p, v, columns):
    table = pd.concat([(1000 * truth[0]).rename(columns=p.format), truth[1].rename(columns=v.format)], axis=1)
    assert_reads(read_meters(table, grid, columns=columns), *truth)


@pytest.mark.parametrize("split", ["meter", "quantity", "period"])
def test_a_folder(truth, grid, tmp_path, split):
    table = long(p_kw=truth[0], v_volt=truth[1])
    files = {
        "meter": {bus: rows.drop(columns="bus") for bus, rows in table.groupby("bus")},
        "quantity": {"p_kw": truth[0].reset_index(), "v_volt": truth[1].reset_index()},
        "period": {"early": table[:300], "late": table[200:]},
    }[split]
    for name, rows in files.items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    assert_reads(read_meters(tmp_path, grid), *truth)


def test_files_that_disagree_are_refused(meter_table, grid, tmp_path):
    meter_table.to_csv(tmp_path / "a.csv")
    meter_table.assign(p_kw=1.5).to_parquet(tmp_path / "b.parquet")
    with pytest.raises(InputError, match=r"b.parquet: 'p_kw' is 1.5 at 2025-01-31T10:00.* an earlier file"):
        read_meters(tmp_path, grid)


def test_import_and_export_per_interval_in_columns_or_registers(truth, grid):
    p_kw, v_volt = truth
    table = long(import_wh=p_kw.clip(lower=0) * 1000 / 12, export_wh=-p_kw.clip(upper=0) * 1000 / 12, v_volt=v_volt)
    assert_reads(read_meters(table, grid), *truth)
    assert_reads(read_meters(table.melt(["time", "bus"], var_name="register"), grid), *truth)


@pytest.mark.parametrize("read_at_end", [False, True])
def test_a_counters_steps_are_paired_with_the_voltages_that_they_fit(truth, grid, read_at_end):
    p_kw, v_volt = truth
    drawn, fed = (
        (part.cumsum() - (0 if read_at_end else part)) / 12 + 8000 for part in (p_kw.clip(lower=0), -p_kw.clip(upper=0))
    )
    readings = read_meters(long(import_kwh=drawn, export_kwh=fed, v_volt=v_volt), grid)
    assert_reads(readings, p_kw[1:] if read_at_end else p_kw[:-1], v_volt)


def test_with_no_sign_in_the_voltages_a_time_marks_the_start(truth, grid):
    p_kw, v_volt = truth[0].abs(), truth[1][::-1].set_axis(truth[1].index)
    readings = read_meters(long(energy_kwh=(p_kw.cumsum() - p_kw) / 12 + 1, v_volt=v_volt), grid)
    assert_reads(readings, p_kw[:-1], v_volt)
    assert 'stamp = "end"' in readings.notes[-1]


def test_a_counter_is_unknown_across_a_gap_a_zero_or_a_reset(truth, grid):
    p_kw = truth[0].abs()
    counter = p_kw.cumsum() / 12 + 500
    counter.iloc[10, 0], counter.iloc[20, 1] = np.nan, 0
    counter.iloc[30:, 2] -= 490
    p_kw.iloc[10:12, 0] = p_kw.iloc[20:22, 1] = p_kw.iloc[30, 2] = np.nan
    readings = read_meters(long(energy_kwh=counter, v_volt=truth[1]), grid, columns={"stamp": "end"})
    assert_reads(readings, p_kw[1:], truth[1])
    assert "Set aside 3 steps of a counter across a gap or a reset." in readings.notes


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(("p_min", "v_min", "common_min"), [(15, 10, 30), (30, 10, 30), (15, 60, 60)])
def test_other_intervals_are_averaged_over_the_shortest_common_one(truth, grid, side, p_min, v_min, common_min):
    def mean(table, minutes):
        return table.resample(f"{minutes}min").mean().shift(int(side == "right"), freq=f"{minutes}min")

    readings = read_meters(long(p_kw=mean(truth[0], p_min), v_volt=mean(truth[1], v_min)), grid)
    assert_reads(readings, *(mean(table, common_min) for table in truth))


def test_occasional_voltages_of_one_moment_are_not_taken_for_means(truth, grid):
    assert_reads(read_meters(long(p_kw=truth[0], v_volt=truth[1][::6]), grid), truth[0], truth[1][::6])


def test_an_outage_is_not_averaged_into_a_low_voltage(truth, grid):
    truth[1].iloc[7, 0] = 0
    readings = read_meters(long(p_kw=truth[0].resample("30min").mean(), v_volt=truth[1]), grid)
    assert np.argwhere(np.isnan(readings.v_volt)).tolist() == [[0, 1]]


def test_three_phase_meters(truth, grid):
    p_kw, v_volt = (table.set_axis(["L1", "L2", "L3"], axis=1) for table in truth)
    total = v_volt.add_prefix("v_volt_").assign(bus="B2", p_kw=p_kw.sum(axis=1))
    per_phase = read_meters(total.join(p_kw.add_prefix("P ").add_suffix(" [kW]")), grid)
    assert per_phase.phase.tolist() == ["A", "B", "C"]
    assert_reads(per_phase, *truth)
    assert_reads(read_meters(total, grid), p_kw.sum(axis=1).to_frame(), v_volt.mean(axis=1).to_frame())


def test_a_meter_map_puts_several_meters_on_one_connection(truth, grid, tmp_path):
    p_kw, v_volt = truth
    table = (
        long(p_kw=p_kw, v_volt=v_volt).rename(columns={"bus": "meter"}).replace({"B2": "001", "B3": "002", "B4": "003"})
    )
    (tmp_path / "map.csv").write_text("Meter;Load;Bus\n001;H2;\n002;h2;\n003;;B3\n")
    table.to_csv(tmp_path / "readings.csv")
    readings = read_meters(tmp_path, grid, meter_map=tmp_path / "map.csv")
    assert grid.buses.name[readings.bus].tolist() == ["B2", "B3"]
    assert_reads(
        readings,
        pd.concat([p_kw.B2 + p_kw.B3, p_kw.B4], axis=1),
        pd.concat([(v_volt.B2 + v_volt.B3) / 2, v_volt.B4], axis=1),
    )
    silent = read_meters(table, grid, meter_map={"001": "H2", "002": "H2", "003": "H3", "004": "H3"})
    assert np.isnan(silent.p_kw).all(axis=1).tolist() == [False, True]
    with pytest.raises(InputError, match="'001' is at more than one place"):
        read_meters(table, grid, meter_map=pd.DataFrame({"meter": "001", "load": ["H2", "H3"]}))


@pytest.mark.parametrize(
    ("header", "entry", "message"),
    [
        ("S [kVA]", "S [kVA]", r"the unit 'kVA' of 'S \[kVA\]' is not known"),
        ("A+", {"import": "A+"}, r"the unit of 'A\+' is not known"),
        ("E", {"column": "E", "unit": "kWh"}, "may be a counter or the energy of each interval"),
        ("P", "Power", "no column 'Power'"),
    ],
)
def test_what_is_ambiguous_is_refused(meter_table, grid, header, entry, message):
    with pytest.raises(InputError, match=message):
        read_meters(
            meter_table.drop(columns="p_kw").assign(**{header: 1.0, "q_kvar": 0.0}), grid, columns={"p_kw": entry}
        )


@pytest.fixture
def export(tmp_path):
    """A row per register on the 25 hours of a day in autumn: 0.25 kWh drawn and 0.05 kWh fed in each quarter-hour."""
    time = pd.date_range("2025-10-26", periods=100, freq="15min", tz="Europe/Brussels")
    rows = ["Day;Start;EAN;Register;Volume;Unit"]
    for i, each in enumerate(time):
        for register, kwh in ((f"Offtake {'Day' if i > 40 else 'Night'}", 0.2 + i % 2 / 10), ("Injection", 0.05)):
            rows.append(f'{each:%d/%m/%Y;%H:%M};="0541";{register};' + f"{kwh:.3f};kWh".replace(".", ","))
    (tmp_path / "export.csv").write_text("\n".join(rows))
    return tmp_path / "export.csv"


def test_inspect_drafts_a_mapping_that_gives_the_days_energy(export, tmp_path):
    result = CliRunner().invoke(
        app, ["inspect", str(export), "--timezone", "Europe/Brussels", "--out", str(tmp_path / "c.toml")]
    )
    assert result.exit_code == 0 and "20.000 kWh" in result.output
    assert tomllib.loads((tmp_path / "c.toml").read_text())["time"] == ["Day", "Start"]
    assert gridlens.inspect(export, columns=tmp_path / "c.toml").daily_kwh == {"2025-10-26": 20}


def test_inspect_reads_units_below_the_header_and_guesses_none(tmp_path):
    rows = [f"30.06.2025 {hour}:00,{4000 + 500 * hour},230.5,231.5" for hour in range(9)]
    head = ["sep=,", "", ",Total.WhOut,Volt.L1,Volt.L2", ",Counter,Analog,Analog"]
    (tmp_path / "m.csv").write_text("\n".join([*head, "Stamp,[Wh],[V],[V]", *rows]))
    found = gridlens.inspect(tmp_path / "m.csv")
    assert found.daily_kwh == {"2025-06-30": -4} and found.facts["Phases"] == "A, ABC, B"
    (tmp_path / "m.csv").write_text("\n".join(["Stamp,Import,Volt L1,Volt L2", *rows]))
    assert gridlens.inspect(tmp_path / "m.csv").open_units == ("p_kw",)


def test_damaged_exports(export, fuzz):
    export.write_text("\n".join(export.read_text().splitlines()[:25]))
    fuzz(export, lambda: gridlens.inspect(export, timezone="Europe/Brussels"))


def test_series_come_from_folders_long_tables_and_counters(truth, tmp_path):
    p_kw = truth[0]
    p_kw[["B2"]].to_csv(tmp_path / "wide.csv")
    long(value=p_kw[["B3", "B4"]]).rename(columns={"bus": "register"}).to_csv(tmp_path / "long.csv", index=False)
    np.testing.assert_allclose(pd.DataFrame(read_series(tmp_path, BUSES).values), p_kw)
    counters = p_kw.assign(drawn=p_kw.B2.clip(lower=0).cumsum() / 12, fed=-p_kw.B2.clip(upper=0).cumsum() / 12)
    series = read_series(counters, ["B3", "grid"], powers={"grid": {"import": "drawn", "export": "fed", "unit": "kWh"}})
    np.testing.assert_allclose(series.values["grid"][1:], p_kw.B2[1:])
