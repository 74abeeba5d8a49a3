"""Files that earlier releases wrote must open, and give the results that they gave.

`community-0.1.0/model.xz` has two homes, 28 days at two hours, and every kind of check. `expected.json` is what that
release found in `live.csv`. `watch-1.xz` is the checkpoint of a watch with that model over the first 60 rows: one
alarm is open, and its event has not been delivered.
"""

import json
import lzma
from pathlib import Path

import pytest

import gridlens

STORED = Path(__file__).with_name("community-0.1.0")
EXPECTED = json.loads((STORED / "expected.json").read_text())


def unpacked(name, folder):
    (folder / name).write_bytes(lzma.decompress((STORED / f"{name}.xz").read_bytes()))
    return folder / name


def assert_as_expected(alarms):
    for alarm, expected in zip(alarms, EXPECTED["alarms"], strict=True):
        assert {key: alarm.to_dict()[key] for key in expected} == pytest.approx(expected, abs=1e-3)


def test_a_model_of_0_1_0_gives_its_alarms_and_its_network(tmp_path):
    monitor = gridlens.load_community(unpacked("model", tmp_path)).monitor(STORED / "live.csv")
    assert_as_expected(monitor.alarms)
    assert monitor.vin["hot_path"] == EXPECTED["hot_path"]
    assert monitor.vin["spearman"][-1] == pytest.approx(EXPECTED["last_spearman"], abs=1e-3)


def test_a_watch_goes_on_from_a_checkpoint_of_format_1(tmp_path):
    header, *rows = (STORED / "live.csv").read_text().splitlines(keepends=True)
    (tmp_path / "live.csv").write_text("".join([header, *rows[60:]]))
    model, state, events = unpacked("model", tmp_path), unpacked("watch-1", tmp_path), []
    watched = gridlens.watch_community(model, tmp_path / "live.csv", state, to=events.append, once=True)
    assert_as_expected(watched.alarms)
    meter, pv = (alarm.id for alarm in watched.alarms)
    assert [(event["event"], event["id"]) for event in events] == [
        ("raised", meter),
        ("cleared", meter),
        ("raised", pv),
    ]
