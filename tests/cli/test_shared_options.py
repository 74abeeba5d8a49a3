"""What all commands have in common."""

import json
import os
import shlex
import signal
import subprocess
import sys
from importlib.metadata import version

import pandas as pd
import pytest
from community.homes import live, model, sudden
from typer.main import get_command
from typer.testing import CliRunner

import gridlens
from gridlens.cli import app, main

PROGRAM = [sys.executable, "-c", "from gridlens.cli import main; main()"]
HOSTILE = "\x1b]0;owned\x07\x9b2J\r\u202e[/b]"


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def commands(group, path=()):
    for name, command in group.commands.items():
        yield from commands(command, (*path, name)) if hasattr(command, "commands") else [((*path, name), command)]


COMMANDS = dict(commands(get_command(app)))


@pytest.fixture(scope="module")
def area(tmp_path_factory):
    folder = gridlens.simulate_grid(tmp_path_factory.mktemp("area"), buses=30, days=3, seed=1)
    return folder / "grid.json", folder / "meters.parquet"


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_each_command_has_examples_that_it_accepts(path):
    command = COMMANDS[path]
    examples = [shlex.split(line)[1:] for line in command.epilog.splitlines() if line.startswith("gridlens ")]
    assert examples
    for words in examples:
        assert tuple(words[: len(path)]) == path
        assert command.make_context("gridlens", [*words[len(path) :], "--json", "--quiet"]).params["as_json"]


def test_help_imports_nothing_heavy():
    code = """
import sys
from gridlens.cli import app
for words in sys.argv[1:]:
    app([*words.split(), "--help"], standalone_mode=False)
heavy = {"dask", "fsspec", "jinja2", "numba", "numpy", "pandas", "plotly", "pyarrow", "scipy", "torch"}
sys.exit(" ".join(heavy & set(sys.modules)) or 0)
"""
    done = subprocess.run([sys.executable, "-c", code, "", *map(" ".join, COMMANDS)], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("Examples:") == len(COMMANDS) + 1


def test_the_version_is_the_installed_one():
    assert run("--version").stdout == f"gridlens {version('gridlens')}\n"


def test_the_shell_is_offered_commands_and_options():
    def offered(line):
        words = {"_GRIDLENS_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return CliRunner().invoke(app, prog_name="gridlens", env=words).stdout.split()

    assert offered("gridlens community mo") == ["monitor"]
    assert offered("gridlens check --qu") == ["--quiet"]


def test_json_is_the_saved_result_and_findings_set_the_status(area, tmp_path):
    done = run("check", *area, "--out", tmp_path, "--json", "--fail-on-findings")
    assert done.exit_code == 3
    assert json.loads(done.stdout) == json.loads((tmp_path / "findings.json").read_text())


def test_a_quiet_run_on_a_right_model_prints_nothing_and_passes(tmp_path):
    assert run("simulate", "grid", "--out", tmp_path, "--buses", 30, "--days", 3, "--reroutes", 0, "-q").output == ""
    files = tmp_path / "grid.json", tmp_path / "meters.parquet"
    done = run("check", *files, "--out", tmp_path / "out", "--method", "physics", "-q", "--fail-on-findings")
    assert (done.exit_code, done.output) == (0, "")
    assert (tmp_path / "out/report.html").exists()


def test_an_open_fault_sets_the_status_and_so_does_too_little_to_look_at(tmp_path):
    model().save(tmp_path / "model")

    def status(rows, *options):
        rows.to_parquet(tmp_path / "live.parquet")
        files = tmp_path / "model", tmp_path / "live.parquet"
        return run("community", "monitor", *files, "--out", tmp_path / "out", *options).exit_code

    faulty = live(sudden("C", "pv", 0.4), days=18)
    assert status(faulty) == 0
    assert status(faulty, "--fail-on-alarms") == 3
    assert status(faulty.head(4 * 24), "--fail-on-alarms") == 0
    assert status(faulty.head(2), "--fail-on-alarms") == 4


def test_names_cannot_steer_the_terminal(area, tmp_path, monkeypatch, capsys):
    grid, meters = area
    line = json.loads(grid.with_name("truth.json").read_text())["errors"][0]["line"]
    net = json.loads(grid.read_text())
    table = net["_object"]["line"]
    table["_object"] = table["_object"].replace(json.dumps(line), json.dumps(f"{line}{HOSTILE}"))
    (tmp_path / "grid.json").write_text(json.dumps(net))
    pd.read_parquet(meters).head(50).to_csv(named := tmp_path / "\x1b[2J.csv", index=False)
    check = "check", tmp_path / "grid.json", meters, "--out", tmp_path / "out", "--method", "physics"
    monkeypatch.setenv("COLUMNS", "500")
    printed = [run(*check).output, run(*check, "--json").stdout, run("inspect", named).output]
    monkeypatch.setattr(sys, "argv", ["gridlens", "inspect", f"{named}.missing"])
    with pytest.raises(SystemExit):
        main()
    for text in (*printed, capsys.readouterr().err):
        assert "2J" in text
        assert not set(text) & set("\x1b\x07\x9b\r\u202e")
    assert "[/b]" in printed[0]


def test_a_closed_pipe_ends_quietly_and_keeps_the_files(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    command = [*PROGRAM, "simulate", "vessels", "--out", tmp_path, "--history-rows", "9", "--live-rows", "9"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")
    assert (tmp_path / "truth.json").exists()


def test_ctrl_c_ends_with_no_traceback(tmp_path, monkeypatch):
    monkeypatch.setattr("gridlens.api.inspect.inspect", lambda *_, **__: signal.default_int_handler(2, None))
    done = run("inspect", tmp_path)
    assert (done.exit_code, done.output.strip()) == (130, "")
