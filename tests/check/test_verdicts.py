import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from typer.testing import CliRunner

import gridlens
from gridlens.cli import app
from gridlens.io.verdicts import read_verdicts


def verdicts(count, seed=0):
    """Crews confirm at log odds of half the stated ones, less 2."""
    rng = np.random.default_rng(seed)
    probability = expit(rng.uniform(-2, 6.5, count))
    confirmed = rng.random(count) < expit(0.5 * logit(probability) - 2)
    ids = [f"{seed}-{row}" for row in range(count)]
    return pd.DataFrame(
        {"id": ids, "probability": probability, "verdict": np.where(confirmed, "confirmed", "rejected")}
    )


def test_check_uses_what_crews_found(week, result, tmp_path):
    paths = [tmp_path / f"{seed}.csv" for seed in range(2)]
    for seed, path in enumerate(paths):
        verdicts(1500, seed).to_csv(path, index=False)
    run = CliRunner().invoke(app, ["calibrate", *map(str, paths), "--out", str(tmp_path)], catch_exceptions=False)
    assert "Kept platt" in run.output
    figures = json.loads((tmp_path / "calibration.json").read_text())["reliability"]
    assert figures["platt"]["ece"] < 0.04 < 0.3 < figures["before"]["ece"]

    again = gridlens.check(week / "grid.json", week / "meters.parquet", model=tmp_path / "model.safetensors")
    before = result.findings[0]
    after = next(finding for finding in again.findings if finding.id == before.id)
    assert after.probability == pytest.approx(expit(0.5 * logit(min(before.probability, 0.999)) - 2), abs=0.04)
    assert max(bus["probability"] for bus in again.to_dict()["buses"]) < 0.9

    # Verdicts on a recalibrated run are fitted against the same scale as those on earlier runs.
    table = pd.read_csv(again.save(tmp_path / "again") / "findings.csv", dtype={"id": str})
    probability, _ = read_verdicts([table[table["id"] == before.id].assign(verdict="confirmed")])
    assert probability == pytest.approx([before.probability])


def test_unchecked_and_repeated_findings_do_not_count():
    table = pd.DataFrame({"id": list("abc"), "probability": [0.9, 0.5, 0.2], "Verdict": [" Confirmed", None, "NO"]})
    probability, confirmed = read_verdicts([table, table])
    assert (probability.tolist(), confirmed.tolist()) == ([0.9, 0.2], [True, False])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table[:19], {}, "too few labels.*there are 19"),
        (lambda table: table.assign(verdict=None), {}, "there are 0"),
        (lambda table: table.drop(columns="verdict"), {}, "no column 'verdict'"),
        (lambda table: table.replace("rejected", "maybe"), {}, "line .*'maybe' is not a verdict"),
        (lambda table: table.assign(probability=98), {}, "not between 0 and 1"),
        (lambda table: pd.concat([table, table.assign(verdict="confirmed")]), {}, "opposite verdict"),
        (lambda table: table, {"method": "magic"}, "no such method"),
        (lambda table: table, {"method": "ratio-binned"}, "needs a grid"),
    ],
)
def test_bad_verdicts_are_refused(change, options, message, tmp_path):
    change(verdicts(30)).to_csv(tmp_path / "findings.csv", index=False)
    with pytest.raises(gridlens.InputError, match=message):
        gridlens.calibrate_findings(tmp_path / "findings.csv", **options)
