import pytest
import torch

import gridlens
from gridlens.detect.model import load_model
from gridlens.train.samples import sample


class InterruptionError(Exception):
    pass


@pytest.mark.parametrize("preset", ["evidence", "thesis"])
def test_a_resumed_run_equals_one_that_was_never_stopped(tmp_path, preset):
    options = {"preset": preset, "cases": 6, "epochs": 3, "workers": 1, "device": "cpu"}
    whole = gridlens.train_network(tmp_path / "whole", **options)
    steps = []

    def stop_in_last_epoch(stage, done, total):
        if stage == "Training" and done == total:
            raise InterruptionError

    with pytest.raises(InterruptionError):
        gridlens.train_network(tmp_path / "resumed", progress=stop_in_last_epoch, **options)
    gridlens.train_network(tmp_path / "resumed", progress=lambda *step: steps.append(step), **options)

    trained = [(done, total) for stage, done, total in steps if stage == "Training"]
    assert 3 * len(trained) == trained[0][1]
    resumed = load_model(tmp_path / "resumed")
    torch.testing.assert_close(resumed.network.state_dict(), whole.network.state_dict())
    assert resumed.card["history"] == whole.card["history"]
    for other in ({"cases": 7}, {"epochs": 2}):
        with pytest.raises(gridlens.InputError, match="other options"):
            gridlens.train_network(tmp_path / "whole", **options | other)
    if preset == "thesis":
        longer = gridlens.train_network(tmp_path / "whole", **options | {"epochs": 4}).card["history"]
        assert longer[:3] == whole.card["history"] and len(longer) == 4


def test_no_grid_is_in_two_splits():
    splits = ("training", "validation", "calibration", "test")
    layouts = [sample(0, split, "layout", index)["layout"].tobytes() for split in splits for index in range(3)]
    assert len(set(layouts)) == len(layouts)


def test_the_shipped_network_alone_solves_snapshots_on_new_grids():
    figures = gridlens.evaluate_network(settings=["snapshot"], cases=12)["settings"]["snapshot"]
    assert figures["network"]["gnn_f1"] > 0.85
    assert figures["both"]["f1"] > 0.9
    assert figures["physics"]["gnn_f1"] == 0
