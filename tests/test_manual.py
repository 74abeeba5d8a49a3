"""The manual is true: its examples run, its links lead somewhere, and it names the whole API."""

import ast
import inspect
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from typer.main import get_command
from typer.testing import CliRunner

import gridlens
from gridlens.cli import app
from gridlens.community.config import read_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^(?:<!-- (?P<marker>.*) -->\n)?```(?P<language>\w*)\n(?P<code>(?s:.*?))^```$", re.MULTILINE)
CLI = get_command(app)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def users_files(tmp_path_factory):
    """The files that the examples take for granted."""
    folder = gridlens.simulate_grid(tmp_path_factory.mktemp("manual"), buses=30, days=3, seed=1)
    meters = pd.read_parquet(folder / "meters.parquet")
    meters.to_csv(folder / "meters.csv", index=False)
    german = {"time": "Zeit", "bus": "Knoten", "p_kw": "Leistung [kW]", "v_volt": "Spannung [V]"}
    export = meters[list(german)].rename(columns=german)
    export.to_csv(folder / "export.csv", sep=";", decimal=",", date_format="%d.%m.%Y %H:%M", index=False)

    for area in ("north", "south"):
        verdicts = ["confirmed", "rejected", "confirmed"] * 4
        sheet = pd.DataFrame({"kind": "wrong_impedance", "verdict": verdicts, "probability": [0.9, 0.3, 0.5] * 4})
        (folder / area).mkdir()
        sheet.assign(element=[f"{area} {row}" for row in sheet.index]).to_csv(
            folder / area / "findings.csv", index=False
        )

    site = gridlens.simulate_community(folder / "site", homes=1, history_days=30, live_days=12, battery_power=True)
    gridlens.fit_community(site / "history.parquet", site / "community.toml").save(folder / "model")
    inverter = {"battery": "battery", "load": "consumption", "grid": "grid_usage", "pv": "solar_production"}
    for name, log_name in (("history", "last-year"), ("live", "this-year")):
        rows = pd.read_parquet(site / f"{name}.parquet")
        rows.to_csv(folder / f"{name}.csv", index=False)
        log = pd.DataFrame({header: 1000 * rows[f"A_{channel}_kw"] for channel, header in inverter.items()})
        log = log.assign(time_local=rows["time"], battery=-log["battery"], state_of_charge=rows["A_soc_pct"])
        log.to_csv(folder / f"{log_name}.csv", date_format="%Y-%m-%d %H:%M:%S", index=False)
    shutil.rmtree(site)
    return folder


def commands(script):
    """The words of each line, up to a pipe or the like."""
    for line in script.replace("\\\n", " ").splitlines():
        if words := shlex.split(re.split(r" (?:\||&)", line)[0], comments=True):
            yield words


def run_commands(script):
    for program, *arguments in commands(script):
        assert program == "gridlens", f"{program} cannot be run here: mark the example as not run"
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, f"{arguments}: {result.output}"


def parse_commands(script):
    for program, *arguments in commands(script):
        if program == "gridlens":
            command = CLI
            while hasattr(command, "commands"):
                command = command.commands[arguments.pop(0)]
            command.make_context("gridlens", arguments)


def parse_calls(code):
    for call in ast.walk(ast.parse(code)):
        if isinstance(call, ast.Call) and (name := re.fullmatch(r"gridlens\.(\w+)", ast.unparse(call.func))):
            options = {option.arg: option.value for option in call.keywords}
            inspect.signature(getattr(gridlens, name[1])).bind(*call.args, **options)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run(page, users_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(users_files, tmp_path / "work"))
    names = {"gridlens": gridlens}
    for marker, language, code in BLOCK.findall(page.read_text("utf-8")):
        assert re.fullmatch("|not run: .+|saved as .+", marker)
        if marker.startswith("saved as "):
            Path(marker.removeprefix("saved as ")).write_text(code, "utf-8")
        match language, marker.startswith("not run"):
            case "sh", False:
                run_commands(code)
            case "sh", True:
                parse_commands(code)
            case "crontab", _:
                parse_commands(code.split(maxsplit=5)[5])
            case "python", False:
                exec(compile(code, page.name, "exec"), names)
            case "python", True:
                parse_calls(code)
            case "toml", _:
                if "systems" in (document := tomllib.loads(code)):
                    read_config(document)
            case _:
                assert language in ("csv", "json", "text"), f"say which language this is in:\n{code}"


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link within the repository."""
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@each_page
def test_links_lead_somewhere(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {path for path, _ in links(PAGES[0])}


def options(command):
    own = {name for param in command.params for name in (*param.opts, *param.secondary_opts)}
    return own.union(*map(options, getattr(command, "commands", {}).values()))


@each_page
def test_options_in_the_text_exist(page):
    named = set(re.findall(r"`(--[a-z-]+)", prose(page))) - {"--help", "--fail-on"}
    benchmarks = re.findall(r'"(--[a-z-]+)"', "".join(p.read_text("utf-8") for p in ROOT.glob("benchmarks/*.py")))
    assert not named - options(CLI) - set(benchmarks)


@pytest.mark.parametrize("name", gridlens.__all__)
def test_the_api_page_has_each_name_with_its_options(name):
    row = re.search(rf"^\| \[?`{name}\b.*", prose(ROOT / "docs/api.md"), re.MULTILINE)
    assert row
    if inspect.isfunction(function := getattr(gridlens, name)):
        parameters = inspect.signature(function).parameters.values()
        named = {parameter.name for parameter in parameters if parameter.kind != parameter.VAR_KEYWORD}
        assert not named - set(re.findall(r"\w+", " ".join(re.findall("`(.*?)`", row[0]))))
