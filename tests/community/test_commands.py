"""The commands from generated files to the report."""

import json
import subprocess
import sys

from community.homes import history, live, model, named, sudden
from typer.testing import CliRunner

import gridlens
from gridlens.cli import app

HOSTILE = "<img src=x onerror=alert(1)>"


def run(command):
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert result.exit_code == 0
    return result.output


def test_simulate_fit_and_monitor(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("simulate community --out . --homes 1 --history-days 60 --live-days 30 --fault meter --level 0.3")
    config = tmp_path / "community.toml"
    config.write_text(config.read_text().replace("systems.A", f'systems."{HOSTILE}"'))
    run("community fit history.parquet --config community.toml --out model")
    assert "fault" in run("community monitor model live.parquet --out out")
    (alarm,) = json.loads((tmp_path / "out/alarms.json").read_text(encoding="utf-8"))["alarms"]
    truth = json.loads((tmp_path / "truth.json").read_text())["fault"]
    assert (alarm["system"], alarm["component"]) == (HOSTILE, truth["component"])
    assert alarm["time"] > truth["start"]
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "1 open fault" in page
    assert HOSTILE not in page


def test_leave_join_and_accept_follow_the_new_configuration(tmp_path, monkeypatch):
    def exported(rows):
        return rows.assign(C_grid_kw=-rows["C_grid_kw"])

    monkeypatch.chdir(tmp_path)
    model().save("model")
    rows = exported(live(sudden("C", "pv", 0.4), days=18))
    exported(history()).to_parquet("history.parquet")
    rows.tail(9 * 24).to_parquet("since.parquet")
    (tmp_path / "community.toml").write_text("""
        weather = ["irradiance_wm2", "temperature_c"]
        grid = "total_grid_kw"
        shares_surplus = true
        reversed = ["C_grid_kw"]
        systems.C = { pv = "C_pv_kw", load = "C_load_kw", soc = "C_soc_pct", grid = "C_grid_kw" }
    """)
    run("community leave model --system C --out model")
    run("community join model history.parquet --config community.toml --system C --out model")
    assert named(gridlens.load_community("model").monitor(rows)) == [("fault", "C", "pv")]
    run("community accept model since.parquet --system C --component pv --out model")
    assert gridlens.load_community("model").monitor(rows).alarms == []


def test_the_community_half_never_imports_torch():
    code = (
        "import sys, gridlens.cli, gridlens.api.community, gridlens.report.community; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
