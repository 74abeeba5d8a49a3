"""A file that grows. The reference is one batch over the same rows."""

import json
import shutil
import signal
import sqlite3
from contextlib import closing
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from community.homes import COMMUNITY, START, live, model, named
from community.live.feeds import HOUR, command, events_of, rows, sent_to, told, until, watch_once

import gridlens
from gridlens.io.live.feed import MAX_MESSAGE_BYTES, SetAside
from gridlens.io.live.file import FileFeed, FileState
from gridlens.io.live.spelling import Shown, Speller
from gridlens.io.series import read_series


def append(path, content):
    with path.open("ab") as file:
        file.write(content.encode() if isinstance(content, str) else content)


def lines(table):
    return table.to_csv(index=False).splitlines(keepends=True)


def test_a_file_cut_anywhere_over_many_runs_gives_the_result_of_one_batch(tmp_path):
    content, batch = rows(15).to_csv(index=False).encode(), model().monitor(rows(15))
    for start, stop in pairwise([0, 30, *sorted(np.random.default_rng(0).integers(30, len(content), 8)), None]):
        append(tmp_path / "live.csv", content[start:stop])
        watched = watch_once(tmp_path / "live.csv", tmp_path)
    assert named(batch) == [("fault", "A", "meter"), ("no_data", "C", "meter"), ("fault", "B", "pv")]
    assert (watched.alarms, watched.checks, watched.notes) == (batch.alarms, batch.checks, batch.notes)
    events = sent_to(tmp_path / "alarms.jsonl")
    assert (told(events), len(events)) == (events_of(batch), 5)
    assert {alarm["id"] for alarm in batch.to_dict()["alarms"]} == {event["id"] for event in events}


def test_the_command_goes_on_after_kill_9_and_stops_on_a_signal(tmp_path):
    text, expected = lines(rows()), events_of(model().monitor(rows()))
    append(tmp_path / "live.csv", "".join(text[:110]))
    with command(tmp_path, "live.csv") as process:
        events = [json.loads(process.stdout.readline())]
        append(tmp_path / "live.csv", "".join(text[110:]))
        process.kill()
        events += map(json.loads, process.stdout)
    with command(tmp_path, "live.csv", "--out", "out") as process:
        until(lambda: events.append(json.loads(process.stdout.readline())) or told(events) >= expected)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
    assert told(events) == expected
    assert len(json.loads((tmp_path / "out/alarms.json").read_text())["alarms"]) == 3


@pytest.mark.parametrize("how", ["rename", "copy and truncate", "rename twice", "rewrite"])
def test_no_row_is_lost_to_a_rotation(tmp_path, how):
    path, (header, *body) = tmp_path / "live.csv", lines(rows())
    append(path, header + "".join(body[:20]))
    watch_once(path, tmp_path)
    append(path, "".join(body[20:100]))
    if how == "copy and truncate":
        shutil.copy(path, tmp_path / "live.csv.1")
        path.write_text("".join(body[100:]))
    elif how == "rewrite":
        path.write_text(header + "".join(body[10:]))
    else:
        path.rename(tmp_path / "live.csv.2")
        middle = 150 if how == "rename twice" else 100
        until(
            lambda: (
                append(tmp_path / "live.csv.1", header) or _is_later(tmp_path / "live.csv.1", tmp_path / "live.csv.2")
            )
        )
        append(tmp_path / "live.csv.1", "".join(body[100:middle]))
        path.write_text(header + "".join(body[middle:]))
    assert watch_once(path, tmp_path).alarms == model().monitor(rows()).alarms


def _is_later(one, other):
    return one.stat().st_mtime_ns > other.stat().st_mtime_ns


def test_late_repeated_and_malformed_lines_change_nothing(tmp_path, caplog):
    table = rows(15)
    header, *body = lines(table)
    late, unset_clock = body.pop(300), body[0].replace("2025", "2000", 1)
    body[500], body[501] = body[501], body[500]
    body[600] = body[600].rsplit(",", 1)[0] + ",error\n"
    noise = {
        100: body[99].replace(",0.", ",9."),
        200: body[200].replace("2025-05", "2025-09"),
        210: body[210].replace("2025", "2099", 1),
        400: late,
        410: body[410][:40] + "\n",
        420: "\0\0\0\n",
        430: "x" * 2 * MAX_MESSAGE_BYTES + "\n",
        440: '{"time": ' + "[" * 5000 + "\n",
        450: header,
    }
    append(tmp_path / "live.csv", header + unset_clock + "".join(noise.get(i, "") + row for i, row in enumerate(body)))
    watched = watch_once(tmp_path / "live.csv", tmp_path, wait="30min")
    table.loc[601, "total_grid_kw"] = None
    assert watched.alarms == model().monitor(table.drop(index=300)).alarms
    assert set(watched.notes) - set(model().notes) == {
        "Set aside as late or repeated: 3.",
        "Set aside as from the future: 2.",
        "Set aside as malformed: 3.",
        "Set aside as too long: 1.",
        "Set aside as not a number: 1.",
    }
    assert "line 417: the header has 16 cells" in caplog.text


AUTUMN = pd.date_range("2025-10-25 20:00", periods=20, freq="30min", tz="UTC")
SMALL = pd.DataFrame({"time": AUTUMN, "Küche_kw": np.arange(20) + 0.125, "soc": [None, *range(19)]})
LOCAL = SMALL.assign(time=AUTUMN.tz_convert("Europe/Berlin").tz_localize(None))
FEBRUARY = SMALL.assign(time=pd.date_range("2025-01-31 20:00", periods=20, freq="h"))
SPELLINGS = {
    "title and units": b"Site 7\r\nTime,12:00\r\nTime,K\xfcche [kW],SOC\r\n,kW,%\r\n2025-01-01T00:00Z,1.5 kW,7 %\r\n",
    "german": LOCAL.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M").encode("utf-8-sig"),
    "hourly local": LOCAL[::2].to_csv(index=False).encode(),
    "utf-16": SMALL.to_csv(index=False, sep="\t", lineterminator="\r\n", na_rep="n/a").encode("utf-16"),
    "quoted": SMALL.to_csv(index=False, quoting=1, lineterminator="\r").encode(),
    "day first": FEBRUARY.to_csv(index=False, date_format="%d/%m/%Y %H:%M").encode(),
    "unix": SMALL.assign(time=AUTUMN.as_unit("ms").asi8).to_csv(index=False, sep="|").encode(),
    "long": SMALL.melt("time", var_name="register").sort_values("time").to_csv(index=False).encode(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_few_bytes_at_a_time_read_as_the_whole_table_does(tmp_path, spelling):
    path, content, columns = tmp_path / "live.csv", SPELLINGS[spelling], ["Küche_kw", "soc"]
    path.touch()
    speller = Speller(columns, Shown(), SetAside(), time="time", timezone="Europe/Berlin", day_first=None, decimal=None)
    state, found = FileState(), {}
    for start in range(0, len(content), 7):
        append(path, content[start : start + 7])
        for time_ns, values in FileFeed(path, state, speller).poll():
            found.setdefault(time_ns, {}).update(values)
    path.write_bytes(content.replace(b",kW,%\r\n", b""))
    whole = read_series(path, columns, timezone="Europe/Berlin")
    assert list(found) == whole.time.astype("datetime64[ns]").view(int).tolist()
    np.testing.assert_array_equal(pd.DataFrame(found.values())[columns].T, list(whole.values.values()))


def test_silence_raises_no_data_and_a_backlog_fills_the_rest(tmp_path):
    path, table, now = tmp_path / "live.csv", live(days=3), START + 24 * HOUR
    header, *body = lines(table)
    append(path, header + "".join(body[:24]))
    assert watch_once(path, tmp_path, clock_ns=lambda: now.value).alarms == []
    assert watch_once(path, tmp_path, clock_ns=lambda: (now + 5 * HOUR).value).alarms == []
    silent = watch_once(path, tmp_path, clock_ns=lambda: (now + 40 * HOUR).value)
    assert named(silent) == [("no_data", home, "meter") for home in "ABC"]
    append(path, "".join(body[24:]))
    back = watch_once(path, tmp_path, clock_ns=lambda: (now + 48 * HOUR).value)
    assert back.alarms == model().monitor(table.drop(index=range(24, 30))).alarms
    assert told(sent_to(tmp_path / "alarms.jsonl")) == events_of(back)


def test_a_feed_that_never_begins_raises_no_data(tmp_path):
    (tmp_path / "live.csv").touch()
    monitor = model().monitor()
    for now in (START, START + 8 * HOUR):
        monitor.update(now=now)
        watched = watch_once(tmp_path / "live.csv", tmp_path, clock_ns=lambda now=now: now.value)
    assert named(watched) == named(monitor) == [("no_data", home, "meter") for home in "ABC"]


def test_a_home_that_turns_to_watts_goes_silent_and_accuses_nothing(tmp_path):
    table = live(days=4)
    table.loc[48:, ["B_pv_kw", "B_load_kw", "B_grid_kw"]] *= 1000
    for part in (lines(table)[:49], lines(table)[49:]):
        append(tmp_path / "live.csv", "".join(part))
        watched = watch_once(tmp_path / "live.csv", tmp_path)
    assert named(watched) == [("no_data", "B", "meter")]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.drop(columns="B_soc_pct").to_csv(), "not exactly one column 'B_soc_pct'"),
        (lambda table: table.to_csv(date_format="%m/%d/%Y %H:%M"), "may come first.*--dayfirst"),
        (lambda table: table.to_csv(header=False), "line 3: no header above it names 'time'"),
        (lambda table: table.assign(A_load_kw=1000 * table["A_load_kw"]).to_csv(), "looks like watts"),
    ],
)
def test_a_file_that_is_wrong_from_the_start_is_refused_and_none_of_it_used_up(tmp_path, spoil, message):
    (tmp_path / "live.csv").write_text(spoil(rows()))
    with pytest.raises(gridlens.InputError, match=message):
        watch_once(tmp_path / "live.csv", tmp_path)
    (tmp_path / "live.csv").write_text(rows()[:48].to_csv())
    assert named(watch_once(tmp_path / "live.csv", tmp_path)) == [("fault", "A", "meter")]


def test_a_state_is_refused_if_it_is_foreign_newer_damaged_or_in_use(tmp_path):
    path, state = tmp_path / "live.csv", tmp_path / "state"
    path.write_text(rows()[:48].to_csv())

    def second_watch(event):
        with pytest.raises(gridlens.InputError, match="another watch is using it"):
            watch_once(path, tmp_path)
        events.append(event)

    events = []
    watch_once(path, tmp_path, to=second_watch)
    assert len(events) == 1
    with pytest.raises(gridlens.InputError, match="belongs to another model"):
        gridlens.watch_community(model().leave("C"), path, state, once=True)
    for name, content, message in (("watch", "{}", "damaged"), ("format", "2", "has format 2")):
        with closing(sqlite3.connect(state)) as db, db:
            db.execute("UPDATE documents SET content = ? WHERE name = ?", [content, name])
        with pytest.raises(gridlens.InputError, match=message):
            watch_once(path, tmp_path)


@pytest.mark.parametrize("role", ["state", "to"])
@pytest.mark.parametrize("name", ["live.csv", "history.csv"])
def test_no_other_file_is_written_to(tmp_path, role, name):
    for each in ("live.csv", "history.csv"):
        (tmp_path / each).write_text(content := rows()[:48].to_csv())
    options = {"state": tmp_path / "state", role: tmp_path / name}
    with pytest.raises(gridlens.InputError, match=name):
        gridlens.watch_community(model(), tmp_path / "live.csv", once=True, **options)
    assert (tmp_path / name).read_text() == content


def test_an_alarm_whose_delivery_failed_is_sent_again_word_for_word(tmp_path):
    def crash(event):
        events.append(event)
        raise RuntimeError

    events = []
    (tmp_path / "live.csv").write_text(rows()[:48].to_csv())
    with pytest.raises(RuntimeError):
        watch_once(tmp_path / "live.csv", tmp_path, to=crash)
    for _ in range(2):
        watch_once(tmp_path / "live.csv", tmp_path)
    assert sent_to(tmp_path / "alarms.jsonl") == events


def test_the_state_stops_growing_within_a_year_and_no_alarm_is_missed(tmp_path):
    table = COMMUNITY.telemetry(START, 360)
    table.loc[table.index % 240 >= 230, "A_soc_pct"] = None
    header, *body = lines(table)
    sizes, kept = [], []
    for start in range(0, len(body), 720):
        (tmp_path / "live.csv").write_text(header + "".join(body[start : start + 720]))
        kept.append(len(watch_once(tmp_path / "live.csv", tmp_path, keep_days=30).alarms))
        sizes.append((tmp_path / "state").stat().st_size)
    assert max(sizes) < 1.2 * sizes[2]
    assert max(kept) < 10
    assert told(sent_to(tmp_path / "alarms.jsonl")) == events_of(model().monitor(table))
