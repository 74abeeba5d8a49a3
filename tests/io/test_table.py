import csv
import gzip
import io
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from gridlens.errors import InputError
from gridlens.io import files
from gridlens.io.series import read_series
from gridlens.io.sheets import delimited
from gridlens.io.spreadsheet import to_csv
from gridlens.io.table import read_table

PLAIN = "time,bus,p_kw\n2025-01-31 10:00,Ü1,0.25\n2025-01-31 10:15,B2,-1.234\n"
GERMAN = PLAIN.replace(",", ";").replace(".", ",").replace("2025-01-31", "31.01.2025")
FILES = {
    "plain.csv": PLAIN.encode(),
    "byte order mark.CSV": PLAIN.encode("utf-8-sig"),
    "excel.txt": PLAIN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "german.csv": GERMAN.encode("cp1252"),
    "packed.csv.gz": gzip.compress(PLAIN.encode()),
    "title.csv": ("Export, January\nTime;12:00\n\n" + GERMAN).encode(),
    "sep.csv": ("sep=;\n" + GERMAN).encode(),
    "gaps.csv": PLAIN.replace("\n", "\n\n  \n,,\n").encode(),
    "old mac.csv": PLAIN.replace("\n", "\r").encode(),
    "padded.csv": PLAIN.replace("time,bus,p_kw", "TIME ,Bus,P [kW]").replace(",", ", ").encode(),
    "quoted.csv": "".join('"' + line.replace(";", '","') + '"\n' for line in GERMAN.splitlines()).encode(),
    "remark.csv": PLAIN.replace("p_kw", "p_kw,remark").replace("25\n", '25,"a\nb"\n').replace("34\n", "34,\n").encode(),
    "minus sign.csv": PLAIN.replace("-1", "\u22121").encode(),
}


def assert_is_the_sample(source):
    table = read_table(source, expect=["time", "p_kw"])
    code, names = table.names("bus")
    assert [names[i] for i in code] == ["Ü1", "B2"]
    assert table.numbers("p_kw").tolist() == [0.25, -1.234]
    np.testing.assert_array_equal(
        table.instants("time").time, np.array(["2025-01-31T10:00", "2025-01-31T10:15"], "M8[ns]")
    )


def written(tmp_path, text, name="table.csv"):
    (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return tmp_path / name


def times(cells, **options):
    instants = read_table(pd.DataFrame({"time": cells})).instants("time", **options)
    return np.datetime_as_string(instants.time[instants.code], "m").tolist()


@pytest.mark.parametrize("name", FILES)
def test_spellings_of_a_file_agree(tmp_path, name):
    assert_is_the_sample(written(tmp_path, FILES[name], name))


def test_frames_and_parquet_agree_with_time_as_column_or_index(tmp_path):
    frame = pd.read_csv(io.StringIO(PLAIN), parse_dates=["time"])
    nameless = frame.set_index("time").rename_axis(None)
    for form in (frame, frame.set_index(["time", "bus"]), nameless, frame.astype({"bus": "category"})):
        assert_is_the_sample(form)
        form.to_parquet(tmp_path / "table.parquet")
        assert_is_the_sample(tmp_path / "table.parquet")


def test_a_workbook_with_notes_a_title_and_mixed_cells(tmp_path):
    book = Workbook()
    book.active.append(["Read me first", "and this"])
    sheet = book.create_sheet("data")
    for row in (["Export"], [], ["Time", "bus", "p_kw"], [datetime(2025, 1, 31, 10), "Ü1", "0,25"], []):
        sheet.append([None, *row])
    sheet.append([None, "31.01.2025 10:15", " B2", -1.234])
    book.save(tmp_path / "table.xlsx")
    assert_is_the_sample(tmp_path / "table.xlsx")
    assert read_table(tmp_path / "table.xlsx", expect=["time"]).place(1) == "sheet 'data', row 6"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("time,p\n", "no rows"),
        ("time,x\n1,2\n", "no column 'p'; it has 'time', 'x'"),
        ("time, P,P \n1,2,3\n", "2 columns are named 'p'"),
        ("Title\ntime,p\n1,2\n\n,\n  \n2,abc\n", "line 7, column 'p': 'abc' is not a number"),
        ("time,x,p\n1,2,3\n1,2\n", "line 3: the header has 3 cells, but this row has 2"),
        ('time,p,note\n1,2,a\n2,3,"b\n3,4,c\n', "line 3: a quotation mark is never closed"),
        ("time;p\n1;12\n2;1.234\n", "line 3, column 'p': '1.234' can mean 1.234 or 1234. Set decimal"),
        ("time;p\n1;0.5\n2;0,5\n3;1,234\n", "line 4, column 'p': '1,234' can mean"),
        (b"\x00\x01\x81\x8d" * 9, "not text"),
    ],
)
def test_a_bad_file_is_refused_with_place_and_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_table(written(tmp_path, text), expect=["time"]).numbers("p")


@pytest.mark.parametrize(
    ("text", "decimal", "value"),
    [
        ("p;q\n1.234;1\n", ".", 1.234),
        ("p;q\n1.234;1\n", ",", 1234),
        ("p;q\n1.234;230,1\n", None, 1234),
        ("p;q\n1,234;230,1\n", None, 1.234),
        ("p,q\n1.234,1\n", None, 1.234),
    ],
)
def test_three_decimals_are_settled_by_the_option_or_the_other_cells(tmp_path, text, decimal, value):
    assert read_table(written(tmp_path, text), decimal=decimal).numbers("p")[0] == value


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.floats(-1e7, 1e7), min_size=1, max_size=5), st.sampled_from([",.", ".,", " ,", "'."]))
def test_numbers_survive_any_locale(values, marks):
    cells = [f"{value:,.2f}".translate(str.maketrans(",.", marks)) for value in values]
    np.testing.assert_allclose(read_table(pd.DataFrame({"p": cells})).numbers("p"), values, atol=0.00501)


def test_unknown_values_are_never_zero():
    cells = ["", None, "n/a", "NaN", "#DIV/0!", "-", "inf"]
    assert np.isnan(read_table(pd.DataFrame({"p": cells, "row": range(7)})).numbers("p")).all()


@pytest.mark.parametrize(
    "cell",
    [
        "2025-01-31T14:15:00Z",
        "2025-01-31 15:15+01:00",
        "2025/01/31 14:15",
        "31.1.25 14:15",
        "31/01/2025 09:15 -0500",
        "1/31/2025 2:15 PM",
        "31 Jan 2025 14:15",
        "January 31, 2025 14:15:00",
        45688.59375,
        "45688,59375",
        1738332900,
        1738332900000,
        pd.Timestamp("2025-01-31 23:15", tz="Asia/Tokyo"),
    ],
)
def test_spellings_of_a_time_agree(cell):
    assert times([cell]) == ["2025-01-31T14:15"]


def test_each_cell_keeps_its_own_offset():
    cells = ["2025-01-31 15:15+01:00", "2025-01-31 23:15", "2025-01-31 24:00"]
    assert times(cells, timezone="+09:00") == ["2025-01-31T14:15", "2025-01-31T14:15", "2025-01-31T15:00"]


def test_day_or_month_first_is_never_guessed():
    with pytest.raises(InputError, match=r"row 2, column 'time': '01/02/2025' is ambiguous.*day_first"):
        times(["01/01/2025", "01/02/2025"])
    assert times(["01/02/2025"], day_first=True) == ["2025-02-01T00:00"]
    assert times(["01/02/2025", "01/13/2025"])[0] == "2025-01-02T00:00"


@pytest.mark.parametrize("cell", ["Total", "31.02.2025", "2025-01-31 25:00", "9999-12-31", 7])
def test_what_is_no_time_is_refused(cell):
    with pytest.raises(InputError, match="row 1, column 'time'"):
        times([cell])


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Sydney"])
@pytest.mark.parametrize("order", ["forward", "backward", "by wall clock"])
def test_a_year_of_local_time_comes_back_as_utc(zone, order):
    utc = pd.date_range("2024-01-01", "2024-12-31", freq="30min", tz="UTC")
    frame = pd.DataFrame({"time": utc.tz_convert(zone).tz_localize(None), "p": np.arange(len(utc))})
    frame = {"forward": frame, "backward": frame[::-1], "by wall clock": frame.sort_values("time", kind="stable")}[
        order
    ]
    series = read_series(frame, timezone=zone)
    np.testing.assert_array_equal(series.time, utc.tz_localize(None))
    np.testing.assert_array_equal(series.values["p"], np.arange(len(utc)))


def test_with_no_zone_the_repeated_hour_is_set_aside_and_reported():
    wall = pd.date_range("2024-10-26 23:00", periods=5, freq="h", tz="UTC").tz_convert("Europe/Berlin")
    series = read_series(pd.DataFrame({"time": wall.tz_localize(None), "p": range(5)}))
    np.testing.assert_array_equal(series.values["p"], [0, np.nan, 3, 4])
    assert "taken as UTC" in series.notes[0] and "occurs twice" in series.notes[-1]


def test_a_wrong_zone_is_refused():
    with pytest.raises(InputError, match="does not exist in Europe/Berlin"):
        times(["2024-03-31 02:30"], timezone="Europe/Berlin")
    with pytest.raises(InputError, match="not a known time zone"):
        times(["2024-03-31 02:30"], timezone="Europe/Atlantis")


def test_limits_hold_for_unpacked_size_and_cells(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_BYTES", 2**20)
    with pytest.raises(InputError, match="limit of 1 MiB once unpacked"):
        read_table(written(tmp_path, gzip.compress(b"1,2\n" * 2**20), "large.csv.gz"))
    with pytest.raises(InputError, match="limit of 5,000 columns"):
        read_table(written(tmp_path, "a," * 6000 + "\n" + "1," * 6000))


def test_text_stays_text_in_a_spreadsheet():
    cells = ["=1+1", "+1", "-L1", "@A1", " =1", "\t=1", 'a,"b"\n', -1.5, np.nan]
    _, row = csv.reader(io.StringIO(to_csv(list("abcdefghi"), [cells]), newline=""))
    assert row == ["'=1+1", "'+1", "'-L1", "'@A1", "' =1", "'\t=1", 'a,"b"\n', "-1.5", ""]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\r"])
def test_a_file_of_many_blocks_reads_as_it_was_written(tmp_path, monkeypatch, encoding, line_break):
    monkeypatch.setattr(files, "BLOCK_BYTES", 256)
    rng = np.random.default_rng(len(encoding + line_break))
    p_kw = [f"{value:.2f}" for value in rng.normal(size=60)]
    p_kw[30:33] = ["", "n/a", "(1.5)"]
    late = [*p_kw[:50], "0,5", *p_kw[51:]]
    ids = [f"1.{row}" for row in range(60)]  # 1.1 is not 1.10.
    remarks = ["none"] * 20 + rng.choice(["Süd ÄÖÜ", "two\nlines", 'a "b"'], 40).tolist()
    text = io.StringIO()
    csv.writer(text, lineterminator=line_break, quoting=csv.QUOTE_ALL).writerows(
        [["id", "p_kw", "late", "remark"], *zip(ids, p_kw, late, remarks, strict=True)]
    )
    content = text.getvalue().replace("two\n", f"two{line_break}")
    table = read_table(written(tmp_path, content.encode(encoding)))
    expected = np.array([*p_kw[:30], "nan", "nan", "-1.5", *p_kw[33:]], float)
    np.testing.assert_array_equal(table.numbers("p_kw"), expected)
    np.testing.assert_array_equal(table.numbers("late"), np.where(np.arange(60) == 50, 0.5, expected))
    for header, cells in (("id", ids), ("remark", remarks)):
        code, names = table.names(header)
        assert [names[i].replace(line_break, "\n") for i in code] == cells
    assert table.place(59) == f"line {61 + remarks[:59].count('two' + chr(10) + 'lines')}"


@pytest.mark.parametrize(("row", "message"), [("1,x", "line 202, column 'p': 'x'"), ("1,2,3", "line 202: the header")])
def test_a_mistake_in_a_later_block_has_its_line(tmp_path, monkeypatch, row, message):
    monkeypatch.setattr(files, "BLOCK_BYTES", 256)
    with pytest.raises(InputError, match=message):
        read_table(written(tmp_path, "time,p\n" + "1,0.5\n\n" * 100 + row + "\n1,0.5" * 100)).numbers("p")


@pytest.mark.parametrize(
    ("header", "cells", "values"),
    [
        ("p_kw", ["0,5 kW", "250W", "1,234 kW", 2.125], [0.5, 0.25, 1.234, 2.125]),
        ("p_mw", ["0.5 MW", "500 kW"], [0.5, 0.5]),
        ("vk_percent", ["4 %", "4.5%", "6"], [4, 4.5, 6]),
        ("vm_pu", ["102 %", "1.01"], [1.02, 1.01]),
        ("length_km", ["35 m", "0.2 km", ""], [0.035, 0.2, np.nan]),
        ("r_ohm_per_km", ["0.2 Ω/km", "0.3 mΩ/m"], [0.2, 0.3]),
    ],
)
def test_units_in_cells_are_converted_to_the_headers(header, cells, values):
    np.testing.assert_allclose(read_table(pd.DataFrame({header: cells, "other": 1})).numbers(header), values)


@pytest.mark.parametrize(
    ("header", "cell", "message"),
    [
        ("p_kw", "5 kWh", "row 2.*the column is in kw"),
        ("p_kw", "5 %", "row 2.*the column is in kw"),
        ("p_kw", "5 mw", "row 2.*not a number"),
        ("p_kw", "1.234 kW", "row 2.*can mean"),
        ("pv", "5 W", "row 2.*the header states none"),
    ],
)
def test_a_unit_that_does_not_fit_is_refused(header, cell, message):
    with pytest.raises(InputError, match=message):
        read_table(pd.DataFrame({header: ["1", cell]})).numbers(header)
