"""The files in vin-1 are never made anew. The network has every kind of model, and `live.csv` has a clogged pipe."""

import json
import lzma
from pathlib import Path

import pandas as pd
import pytest

from gridlens.community import vin

STORED = Path(__file__).with_name("vin-1")


def test_a_network_and_its_fault_states_give_the_answers_that_they_gave(tmp_path):
    expected, states = (json.loads((STORED / name).read_text()) for name in ("expected.json", "states.json"))
    (tmp_path / "network").write_bytes(lzma.decompress((STORED / "network.xz").read_bytes()))
    changes = vin.analyse(vin.load_network(tmp_path / "network"), pd.read_csv(STORED / "live.csv")).changes()
    assert changes.root == expected["root"] == "pipe_l_s"
    assert changes.misfit == pytest.approx(expected["misfit"], abs=1e-3)
    assert vin.FaultStates.from_dict(states).match(changes) == "clog"
