"""What a fleet writes, and what a rerun does again."""

import json
import os
import shutil
import sys

import pandas as pd
import pytest
from filelock import FileLock
from typer.testing import CliRunner

import gridlens
from gridlens.cli import app
from gridlens.fleets import job


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(tmp_path, out, threads):
    """Runs the fleet, and gives each member's status."""

    def run(**options):
        run.result = gridlens.fleet(tmp_path / "in", out, scheduler=threads, **{"method": "physics"} | options)
        return {member["name"]: member["status"] for member in run.result.members}

    return run


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def write_verdict(sheet, verdict):
    pd.read_csv(sheet, dtype=str).assign(verdict=verdict).to_csv(sheet, index=False, sep=";", encoding="utf-8-sig")


def test_each_member_gets_the_files_that_it_would_get_alone(members, run, out, tmp_path):
    folder = members("north", "south", "homes")
    north, south, homes = (folder / name for name in ("north", "south", "homes"))
    pd.read_parquet(south / "meters.parquet").rename(columns={"v_volt": "U"}).to_csv(south / "Meters.CSV", index=False)
    (south / "meters.parquet").unlink()
    (south / "columns.toml").write_text('v_volt = "U"')
    assert set(run(method="both").values()) == {"done"}
    alone = {
        "north": gridlens.check(north / "grid.json", north / "meters.parquet"),
        "south": gridlens.check(south / "grid.json", south / "Meters.CSV", columns=south / "columns.toml"),
        "homes": gridlens.load_community(homes / "model").monitor(homes / "live.parquet"),
    }
    for name, result in alone.items():
        assert contents(out / name) == contents(result.save(tmp_path / "alone" / name))
    planted = json.loads((north / "truth.json").read_text())["errors"][0]["line"]
    assert pd.read_csv(out / "ranked-findings.csv").loc[0, ["member", "element"]].tolist() == ["north", planted]
    assert [(row["member"], row["system"], row["component"]) for row in run.result.alarms] == [("homes", "C", "pv")]
    assert f'id="finding-{run.result.findings[0]["id"]}"' in (out / "north/report.html").read_text()
    assert json.loads((out / "fleet.json").read_text()) == run.result.to_dict()


def test_a_community_with_no_model_is_fitted_first(run, out, tmp_path):
    folder = gridlens.simulate_vessels(tmp_path / "in/vessels", history_rows=120, live_rows=120)
    assert run() == {"vessels": "done"}
    alone = gridlens.fit_community(*folder.glob("history.*"), folder / "community.toml").monitor(*folder.glob("live.*"))
    assert contents(out / "vessels") == contents(alone.save(tmp_path / "alone"))
    assert run.result.members[0]["not_checked"]


def test_a_rerun_does_only_what_is_missing_or_changed(members, run, out, monkeypatch):
    folder = members("north", "south", "homes")

    def redone(**options):
        statuses = run(**options)
        assert "broken" not in statuses.values(), run.result.broken
        return {name for name, status in statuses.items() if status == "done"}

    assert redone() == {"north", "south", "homes"}
    first = run.result
    os.utime(meters := folder / "north/meters.parquet", (0, 0))
    assert redone() == set()
    assert (run.result.findings, run.result.alarms) == (first.findings, first.alarms)
    pd.read_parquet(meters).iloc[100:].to_parquet(meters)
    os.utime(meters, (0, 0))
    (out / "south/report.html").unlink()
    assert redone() == {"north", "south"}
    assert redone(timezone="UTC") == {"north", "south"}
    shutil.rmtree(folder / "homes")
    (out / "north/.fleet-state.json").write_text('{"format": 2}')
    assert redone(timezone="UTC") == {"north"}
    assert (run.result.gone, run.result.alarms) == (["homes"], [])
    for module in ("books", "job"):
        monkeypatch.setattr(f"gridlens.fleets.{module}.build", lambda: "another")
    assert redone(timezone="UTC") == {"north", "south"}


def test_a_shared_file_reaches_the_workers_and_counts_as_an_input(members, run, tmp_path):
    meters = members("north") / "north/meters.parquet"
    pd.read_parquet(meters).rename(columns={"v_volt": "U"}).to_parquet(meters)
    (columns := tmp_path / "shared.toml").write_text('v_volt = "U"')
    assert run(columns=columns) == {"north": "done"}
    columns.write_text('v_volt = "V"')
    assert run(columns=columns) == {"north": "broken"}


def test_a_broken_area_is_named_and_its_earlier_results_are_set_aside(members, out, threads):
    folder = members("north", "south")
    command = ["fleet", str(folder), "--out", str(out), "--scheduler", threads, "--method", "physics"]
    assert CliRunner().invoke(app, [*command, "--fail-on-findings"]).exit_code == 3
    (out / "north/photo.jpg").write_bytes(b"the crew's own")
    (folder / "north/grid.json").write_text("{")
    done = CliRunner().invoke(app, [*command, "--json", "--fail-on-findings"])
    assert done.exit_code == 2
    assert str(folder / "north/grid.json") in done.stderr
    document = json.loads(done.stdout)
    assert [(row["status"], row["findings"]) for row in document["members"]] == [("broken", None), ("unchanged", 0)]
    assert document["findings"] == []
    assert {path.name for path in (out / "north").iterdir()} == {"outdated", "photo.jpg"}


def test_odd_subfolders_are_broken_or_passed_over(members, run, threads):
    folder = members("north", **{"report.html": "south", "twice": "south", ".git": "south"})
    (folder / "twice/meters.csv").write_text("time")
    (folder / "north/grid.json.bak").write_text("{")
    (folder / "empty").mkdir()
    (folder / "loop").mkdir()
    (folder / "loop/again").symlink_to(folder / "loop")
    (folder / "unmounted").symlink_to(folder / "nowhere")
    (folder / "linked").symlink_to(folder / "north")
    os.mkdir(os.fsencode(folder) + b"/S\xfcd")  # noqa: PTH102
    for _ in range(2):
        result = gridlens.fleet(folder, folder / "results", scheduler=threads, method="physics")
    causes = {"report.html": "Rename", "S\\udcfcd": "Rename", "twice": "meters.csv and meters.parquet"}
    causes |= {"empty": "no grid.*", "loop": "loops", "unmounted": "cannot be read"}
    assert {name: causes[name] in problems[0] for name, problems in result.broken.items()} == dict.fromkeys(
        causes, True
    )
    assert {finding["member"] for finding in result.findings} == {"north", "linked"}


def test_verdicts_count_as_a_change_and_outlive_a_spell_of_bad_input(members, run, out):
    grid = members("north") / "north/grid.json"
    run()
    write_verdict(sheet := out / "north/findings.csv", "rejected")
    assert run() == {"north": "done"}
    assert run() == {"north": "unchanged"}
    grid.rename(away := grid.with_name("away"))
    assert run() == {"north": "broken"}
    away.rename(grid)
    assert run() == {"north": "done"}
    assert "rejected" in pd.read_csv(sheet).verdict.tolist()
    assert not [finding for finding in run.result.findings if finding["probability"] >= 0.5]
    assert not (out / "north/outdated").exists()


def test_a_verdict_that_is_typed_during_the_run_is_kept(members, run, out, monkeypatch):
    members("north")
    run()
    sheet, typing, work = out / "north/findings.csv", ["confirmed"], job._run

    def work_while_typing(*arguments):
        if typing:
            write_verdict(sheet, typing.pop())
        return work(*arguments)

    monkeypatch.setattr(job, "_run", work_while_typing)
    assert run(timezone="UTC") == {"north": "done"}
    assert "confirmed" in pd.read_csv(sheet).verdict.tolist()


def test_a_mistyped_verdict_is_named_where_it_now_lies(members, run, out):
    members("north")
    run()
    write_verdict(out / "north/findings.csv", "perhaps")
    assert run() == {"north": "broken"}
    assert str(sheet := out / "north/outdated/findings.csv") in run.result.broken["north"][0]
    assert "perhaps" in sheet.read_text()


@pytest.mark.parametrize(
    "options",
    [{"timezone": "Mars"}, {"crs": "EPSG:0"}, {"model": "none"}, {"columns": "none"}, {"workers": 2}],
    ids=str,
)
def test_a_wrong_option_stops_the_run_before_it_touches_anything(members, run, out, options):
    members("north")
    with pytest.raises(gridlens.InputError):
        run(**options)
    assert not out.exists()


def test_verdicts_in_the_ranking_are_not_overwritten(members, run, out):
    members("north")
    run()
    write_verdict(sheet := out / "ranked-findings.csv", "confirmed")
    with pytest.raises(gridlens.InputError, match="each area's own"):
        run()
    assert "confirmed" in sheet.read_text()


def test_results_never_land_among_the_inputs(members):
    folder = members("north")
    for out in (folder, folder / "north/results", folder / "north"):
        with pytest.raises(gridlens.InputError, match="among the inputs"):
            gridlens.fleet(folder, out)


def test_two_runs_do_not_share_a_folder(members, run, out):
    members("north")
    with FileLock(out / ".fleet.lock"), pytest.raises(gridlens.GridlensError, match="Another fleet run"):
        run()


def test_a_worker_with_another_gridlens_is_refused(members, run, monkeypatch):
    members("north")
    monkeypatch.setattr(job, "build", lambda: "0.0.1")
    with pytest.raises(gridlens.GridlensError, match=r"has gridlens 0\.0\.1"):
        run()


def test_a_missing_extra_is_named_in_one_line(members, run, monkeypatch):
    members("north")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(gridlens.GridlensError, match=r"^[^\n]*pip install.*\[fleet\].$"):
        run()
