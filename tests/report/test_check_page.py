"""The grid report in a real browser."""

import csv
import re
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect
from report import cases

from gridlens.api.check_result import CheckResult

MARKUP = '=<img src=x onerror=alert(1)></script>"&{{'


@pytest.fixture(scope="module")
def saved(checked, tmp_path_factory):
    result = checked("misconnected_line")
    return result.findings[0], result.save(tmp_path_factory.mktemp("report")) / "report.html"


def middle(locator):
    box = locator.bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def drawn(page):
    return page.locator("#map").inner_html()


def pages_of(page):
    return len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4")))


@pytest.mark.parametrize(
    ("kind", "strokes", "words"),
    [
        ("misconnected_line", ["wrong", "right", "weighed"], "trace it towards the transformer"),
        ("wrong_impedance", ["resistance", "weighed"], "per conductor"),
        ("switch_state", ["opened", "closed"], "S-tie at"),
        ("wrong_phase", [], "On phase"),
        ("misplaced_load", ["right"], "Connected at"),
        ("transformer_tap", [], "Tap +2 from neutral"),
        ("meter_fault", [], "reference instrument"),
        ("unmetered_load", [], "not on record"),
        ("energised_bus", [], "as live"),
    ],
)
def test_every_kind_of_finding_is_shown_and_fits_on_its_sheet(checked, visit, tmp_path, kind, strokes, words):
    result = checked(kind)
    finding, page = result.findings[0], visit(result.save(tmp_path) / "report.html")
    assert finding.kind == kind
    page.locator("#map [data-finding='0']").click()
    card = page.locator(f"#finding-{finding.id}")
    expect(card.get_by_text(finding.summary)).to_be_visible()
    expect(card).to_contain_text(words)
    expect(card.locator(".chart").first).to_be_visible()
    expect(page.locator("#map .named")).to_contain_text(list(finding.buses))
    assert [stroke for stroke in strokes if page.locator(f"#map .{stroke}").count()] == strokes

    page.evaluate("window.print = () => {}")
    card.get_by_role("button", name="Print this work order").click()
    assert pages_of(page) == 1


def test_the_whole_report_prints_with_a_map_on_each_work_order(saved, visit):
    page = visit(saved[1])
    assert pages_of(page) > page.locator(".finding").count()
    assert page.locator(".close-up .map .right").count() == 1


def test_the_verdict_is_on_the_first_screen(saved, visit):
    page = visit(saved[1])
    for part in (".lead", ".stats", "#map", ".finding"):
        expect(page.locator(part).first).to_be_in_viewport(ratio=1)
    expect(page.locator(".lead")).to_contain_text("contradict the model in 1 place")


def test_search_brings_a_bus_to_the_middle(saved, visit):
    page = visit(saved[1])
    search = page.get_by_label("Find a bus")
    search.fill("b2")
    search.press("Enter")
    expect(page.get_by_role("status")).to_contain_text(re.compile(r"Bus B2\b"))
    np.testing.assert_allclose(middle(page.locator("#map .found")), middle(page.locator("#map")), atol=12)
    search.fill("nowhere")
    search.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Nothing is called")


def test_the_keyboard_alone_will_do(saved, visit):
    finding, page = saved[0], visit(saved[1])
    press, whole = page.keyboard.press, drawn(page)
    press("Tab")
    press("Tab")
    press("ArrowRight")
    expect(page.locator("#grid .legend")).to_contain_text("Blind spot")
    press("ArrowLeft")
    press("Tab")
    expect(page.locator("#map")).to_be_focused()
    for key in ("+", "ArrowUp", "-"):
        before = drawn(page)
        press(key)
        assert drawn(page) != before
    press("0")
    assert drawn(page) == whole
    for _ in range(5):
        press("Tab")
    press("Enter")
    expect(page.locator("#map .named")).to_contain_text(list(finding.buses))
    press("Enter")
    expect(page.locator("#map .named")).to_have_count(0)


def test_the_mouse_drags_the_map_and_zooms_on_the_pointer(saved, visit):
    page = visit(saved[1])
    busbar = page.locator("#map .busbar")
    start = middle(busbar)
    page.mouse.move(*start)
    expect(page.get_by_role("status")).to_contain_text("Bus B1")
    page.mouse.down()
    page.mouse.move(*start + 40)
    page.mouse.up()
    before = drawn(page)
    page.mouse.wheel(0, -100)
    page.wait_for_function("before => document.querySelector('#map').innerHTML !== before", arg=before)
    np.testing.assert_allclose(middle(busbar), start + 40, atol=1.5)


def test_a_link_opens_its_finding_on_a_phone(saved, visit):
    finding, path = saved
    page = visit(path, width=360, height=740, fragment=f"#finding-{finding.id}")
    expect(page.locator(".close-up .map .right")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_blind_spots_and_the_next_meter_on_a_schematic(checked, visit, tmp_path, monkeypatch):
    result = checked("wrong_impedance")
    nowhere = np.full(len(result._grid_file.grid.buses), np.nan)
    result = cases.with_grid(result, buses={"x_m": nowhere, "y_m": nowhere})
    document = result.to_dict() | {"findings": [], "next_meters": [{"bus": "B9", "gain": 0.043, "lines": ["L7"]}]}
    monkeypatch.setattr(CheckResult, "to_dict", lambda _: document)
    page = visit(result.save(tmp_path) / "report.html")
    expect(page.locator("#map")).to_contain_text("Schematic")
    for layer in ("reroute", "impedance"):
        page.locator(f"label:has([value={layer}])").click()
        blind = sum(line[f"{layer}_visibility"] < 0.5 for line in document["lines"])
        assert page.locator("#map .unseen").get_attribute("d").count("M") == blind
    page.get_by_role("button", name="B9").click()
    expect(page.locator("#map .named")).to_have_text("B9")
    expect(page.locator("#map .gained")).to_have_count(1)


def test_names_stay_text(visit, tmp_path):
    model, readings = cases.misconnected_line()
    tables = {name: getattr(model, name) for name in ("buses", "lines", "customers", "transformers")}
    model = replace(model, **{name: replace(table, name=MARKUP + table.name) for name, table in tables.items()})
    result = cases.check(tmp_path, model, readings)
    page = visit(result.save(tmp_path / "out") / "report.html", width=360)
    page.locator(".finding > summary").first.click()
    expect(page.locator("#map .named").first).to_have_text(result.findings[0].buses[0])
    page.get_by_label("Find a bus").fill(f"{MARKUP}L3")
    page.get_by_label("Find a bus").press("Enter")
    expect(page.get_by_role("status")).to_contain_text(f"Line {MARKUP}L3,")
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    with (tmp_path / "out/findings.csv").open(newline="", encoding="utf-8-sig") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert f"'{result.findings[0].element}" in cells
    assert not any(cell.startswith("=") for cell in cells)


def test_the_result_shows_itself_in_a_notebook(checked, visit, tmp_path):
    result = checked("switch_state")
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8><h1>Notebook</h1>{result._repr_html_()}", "utf-8")
    page = visit(tmp_path / "notebook.html")
    frame = page.frame_locator("iframe")
    frame.locator(".finding > summary").click()
    expect(frame.locator("#map .closed")).to_have_count(1)
    assert page.locator("h1").evaluate("heading => getComputedStyle(heading).fontSize") == "32px"
