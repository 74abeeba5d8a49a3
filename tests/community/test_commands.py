"""The commands from generated files to the report."""

import json
import subprocess
import sys

from typer.testing import CliRunner

from gridlens.cli import app

HOSTILE = "<img src=x onerror=alert(1)>"


def test_simulate_fit_and_monitor(tmp_path, monkeypatch):
    def run(command):
        result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
        assert result.exit_code == 0
        return result.output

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


def test_the_community_half_never_imports_torch():
    code = (
        "import sys, gridlens.cli, gridlens.api.community, gridlens.report.community; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
