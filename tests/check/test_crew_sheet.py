"""What crews write in findings.csv goes into the next check, and is never lost."""

import json

import pandas as pd
import pytest
from typer.testing import CliRunner

import gridlens
from gridlens.cli import app


def check(week, **options):
    return gridlens.check(week / "grid.json", week / "meters.parquet", **options)


def read(folder):
    return pd.read_csv(folder / "findings.csv", dtype=str, keep_default_na=False).set_index("id")


@pytest.fixture
def filled(result, tmp_path):
    """The first finding rejected and the second confirmed, saved as a German spreadsheet does."""
    sheet = pd.read_csv(result.save(tmp_path) / "findings.csv", dtype={"id": str}).iloc[:2]
    sheet = sheet.assign(verdict=[" Rejected", "yes"], comment=["=dug; nothing there", ""], Crew=["north", "süd"])
    sheet.to_csv(tmp_path / "findings.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig")
    return tmp_path


def test_a_rejected_finding_is_neither_raised_nor_repaired_and_no_neighbour_takes_the_blame(week, result, filled):
    rejected, confirmed = result.findings[:2]
    again = check(week, verdicts=filled / "findings.csv")
    assert [finding.id for finding in again.findings if finding.probability >= 0.5] == [confirmed.id]
    document = again.to_dict()
    assert document["findings"][0]["verdict"] == "confirmed"
    assert document["rejected"] == [{"id": rejected.id, "kind": rejected.kind, "element": rejected.element}]
    assert any(f"rejected the finding on {rejected.element}, but" in note for note in document["notes"])
    assert again._survey.edits == confirmed.edits


def test_the_command_reads_the_sheet_in_its_output_folder_and_keeps_every_cell(week, result, filled):
    rejected, confirmed = result.findings[:2]
    for _ in range(2):
        arguments = ["check", week / "grid.json", week / "meters.parquet", "--out", filled]
        assert CliRunner().invoke(app, list(map(str, arguments))).exit_code == 0
        sheet = read(filled)
        assert sheet.loc[rejected.id, ["verdict", "comment", "Crew"]].tolist() == [
            "rejected",
            "'=dug; nothing there",
            "north",
        ]
        assert sheet.loc[confirmed.id, ["verdict", "Crew"]].tolist() == ["confirmed", "süd"]
        assert float(sheet.base_probability[rejected.id]) == pytest.approx(rejected.probability)
        assert rejected.id not in [row["id"] for row in json.loads((filled / "findings.json").read_text())["findings"]]


def test_saving_over_a_sheet_keeps_its_verdicts(result, filled):
    assert read(result.save(filled)).verdict.tolist()[:2] == ["rejected", "confirmed"]


def test_an_id_that_a_spreadsheet_spoiled_is_told_from_kind_and_element(week, result):
    first = result.findings[0]
    sheet = pd.DataFrame({"ID": ["1.2E+99"], "Kind": [first.kind], "Element": [first.element], "Verdict": ["no"]})
    assert first.id not in [finding.id for finding in check(week, verdicts=sheet).findings]


def test_an_unknown_verdict_is_refused_and_the_sheet_left_alone(result, filled):
    sheet = filled / "findings.csv"
    sheet.write_bytes(before := sheet.read_bytes().replace(b"yes", b"perhaps"))
    with pytest.raises(gridlens.InputError, match="perhaps"):
        result.save(filled)
    assert sheet.read_bytes() == before


def test_a_rejection_is_not_applied_to_another_grid_with_the_same_names(filled, tmp_path_factory):
    other = gridlens.simulate_grid(tmp_path_factory.mktemp("other"), buses=90, seed=4, days=1, reroutes=0)
    with pytest.raises(gridlens.InputError, match="another grid"):
        check(other, verdicts=filled / "findings.csv")
