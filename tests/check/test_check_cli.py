import json
import sys

import pandas as pd
import pytest

from gridlens.cli import main


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["gridlens", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_check_prints_the_findings_and_writes_four_files(run, week, tmp_path):
    pd.read_parquet(week / "meters.parquet").to_csv(tmp_path / "meters.csv", index=False, sep=";", decimal=",")
    status, printed, _ = run("check", week / "grid.json", tmp_path / "meters.csv", "--out", tmp_path / "out")
    assert status == 0
    assert all(error["line"] in printed for error in json.loads((week / "truth.json").read_text())["errors"])
    written = {path.name for path in (tmp_path / "out").iterdir()}
    assert written == {"findings.json", "findings.csv", "repaired.json", "report.html"}


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda meters: meters.drop(columns="v_volt"), "v_volt"),
        (lambda meters: meters.assign(bus="X" + meters.bus), "XB"),
        (lambda meters: meters.assign(p_kw=1000 * meters.p_kw), "watts"),
        (lambda meters: meters[meters.bus == meters.bus.iloc[-1]], "too little data"),
        (lambda meters: meters.assign(p_kw=meters.p_kw / 4, q_kvar=meters.q_kvar / 4), "kWh"),
        (lambda meters: meters.assign(p_kw=-meters.p_kw, q_kvar=-meters.q_kvar), "positive"),
        (lambda meters: meters.assign(v_volt=meters.v_volt.sample(frac=1, random_state=0).to_numpy()), "hardly follow"),
        (lambda meters: meters.assign(v_volt=meters.groupby("time").v_volt.transform("first")), "hardly follow"),
        (lambda meters: meters.head(3), "too little data"),
        (lambda meters: meters[meters.time == meters.time.min()], "too little data"),
        (lambda meters: meters.assign(p_kw=0.0, q_kvar=0.0), "too little data"),
    ],
)
def test_unusable_readings_are_refused_with_their_cause(run, week, tmp_path, damage, cause):
    damage(pd.read_parquet(week / "meters.parquet")).to_parquet(tmp_path / "bad.parquet")
    status, _, message = run("check", week / "grid.json", tmp_path / "bad.parquet", "--out", tmp_path / "out")
    assert status == 2
    assert cause in message
    assert "bad.parquet" in message
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["grid.json", "meters.parquet", "model.safetensors"])
@pytest.mark.parametrize("missing", [True, False])
def test_a_missing_or_damaged_file_is_named(run, week, tmp_path, name, missing):
    if not missing:
        (tmp_path / name).write_bytes((week / "grid.json").read_bytes()[:999])
    grid, meters = ((tmp_path if file == name else week) / file for file in ("grid.json", "meters.parquet"))
    model = ["--model", tmp_path / name] * name.startswith("model")
    status, _, message = run("check", grid, meters, *model, "--out", tmp_path / "out")
    assert status == 2
    assert str(tmp_path / name) in message
    assert not (tmp_path / "out").exists()


def test_an_input_is_never_replaced(run, week, tmp_path):
    (tmp_path / "repaired.json").write_bytes(before := (week / "grid.json").read_bytes())
    status, _, message = run("check", tmp_path / "repaired.json", week / "meters.parquet", "--out", tmp_path)
    assert (status, "would replace an input" in message) == (2, True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
