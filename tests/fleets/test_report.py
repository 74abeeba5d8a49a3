"""The ranking, and the report of a whole territory in a browser."""

import random

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from programs import program

from gridlens.fleets.result import FleetResult
from gridlens.io.output import write_files

HOSTILE = "=1+1 <img src=x onerror=alert(1)> <script> #?%"


def area(name, *probabilities, not_checked=()):
    findings = [
        {"id": "0", "kind": "misconnected_line", "element": "L17", "probability": probability, "evidence_sd": 5.0}
        | {"voltage_error_volt": -2.4, "hidden_violations": "overload L3" * (probability > 0.98)}
        | {"summary": f"Line L17 is modelled at B17 but hangs on B22 in {name}."}
        for probability in probabilities
    ]
    seen = {"reroute_visibility": 0.4, "impedance_visibility": 0.6, "not_checked": list(not_checked)}
    return {"name": name, "status": "done", "problems": [], "kind": "area", "findings": findings, "alarms": []} | seen


def community(name, kind, energy_lost_kwh, cleared=None):
    alarm = {"kind": kind, "system": "B", "component": "pv", "time": "2025-06-01T12:00:00+00:00", "cleared": cleared}
    alarms = [alarm | {"energy_lost_kwh": energy_lost_kwh, "summary": "yields 70 % of what is expected"}]
    return area(name) | {"kind": "community", "alarms": alarms, "checks": 12, "checks_watching": 11}


def territory(out):
    draw = random.Random(0)
    members = [
        area(f"area-{number:05}", *(draw.uniform(0.1, 0.99) for _ in range(number % 3))) for number in range(9997)
    ]
    members += [
        area(HOSTILE, 1.0),
        area("dark", not_checked=["The area of B0: No meter has a voltage."]),
        {"name": "torn", "status": "broken", "problems": ["torn/grid.json: this is not JSON. Export it again."]},
        community("hillside", "fault", 120.0),
    ]
    return FleetResult.of("areas", out, members, ["retired"])


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("territory")
    return write_files(folder, territory(folder).files())


def test_open_faults_lead_by_their_energy(tmp_path):
    ranked = [("fault", 90.0), ("fault", 5.0), ("no_data", None), ("change", 900.0), ("fault", 999.0, "2025-06-09")]
    members = [community(str(rank), *alarm) for rank, alarm in enumerate(ranked)]
    result = FleetResult.of("homes", tmp_path, members[::-1], [])
    assert [alarm["member"] for alarm in result.alarms] == list("01234")
    assert result.tables()["members"].open_alarms.tolist() == [0, 0, 1, 1, 1]


def test_the_sheets_are_ranked_and_names_stay_text(out):
    findings = pd.read_csv(out / "ranked-findings.csv")
    assert findings.probability.is_monotonic_decreasing
    assert findings.member[0] == f"'{HOSTILE}"
    assert pd.isna(pd.read_csv(out / "members.csv", index_col="name").findings["torn"])


def test_ten_thousand_areas_can_be_paged_filtered_and_followed(out):
    write_files(out / HOSTILE, {"report.html": "<title>The area</title>"})
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        trouble = []
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.goto((out / "report.html").as_uri())
        assert page.locator("tbody tr").count() < 100
        assert "1 subfolder is broken" in page.inner_text("header")
        assert all(words in page.inner_text("#not-checked") for words in ("not JSON", "No meter", "retired"))
        page.locator("#findings button", has_text="Next").press("Enter")
        assert page.inner_text("#findings td") == "16"
        page.fill("#findings input", "AREA-09995")
        assert page.locator("#findings tbody a").all_inner_texts() == ["area-09995"] * 2
        page.fill("#findings input", "onerror")
        assert page.inner_text("#findings tbody a") == HOSTILE
        page.click("#findings tbody a")
        assert (page.title(), trouble) == ("The area", [])
