"""fleet-1.zip is never made anew. It is the output folder of a fleet of one community, that of community-0.1.0."""

import json
import shutil
from pathlib import Path

import pytest

import gridlens
from gridlens.fleets.store import STATE, Store


@pytest.fixture
def out(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("fleet-1.zip"), tmp_path)
    return tmp_path


def read(path):
    return json.loads(path.read_bytes())


def test_a_state_of_format_1_gives_the_ranking_that_it_gave(out):
    origin, store = read(out / "homes" / STATE)["origin"], Store(out / "homes")
    member = {"name": "homes", "status": "unchanged", "problems": []} | store.current(origin)
    result, stored = gridlens.FleetResult.of("in", out, [member], []), read(out / "fleet.json")
    assert len(result.alarms) == 2
    assert result.alarms == stored["alarms"]
    assert store.current(origin | {"gridlens": "a later release"}) is None


def test_the_alarms_of_format_1_open_whole_and_keep_their_ids(out):
    for stored in read(out / "homes/alarms.json")["alarms"]:
        assert gridlens.Alarm.from_dict(stored).to_dict().items() >= stored.items()
