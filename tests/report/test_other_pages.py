from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from report import cases

import gridlens
from gridlens.io.meters import to_meter_table
from gridlens.io.pandapower import to_pandapower_json

MARKUP = '=</script><img src=x onerror="alert(1)"><b>'


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    model, readings = cases.misconnected_line()
    tables = {name: getattr(model, name) for name in ("buses", "lines")}
    model = replace(model, **{name: replace(table, name=MARKUP + table.name) for name, table in tables.items()})
    (grid := tmp_path_factory.mktemp("pages") / "grid.json").write_text(to_pandapower_json(model))
    return grid, to_meter_table(readings, model)


def test_explanations(files, visit, tmp_path):
    result = gridlens.explain_grid(*files)
    first, weights = result.explanations[0], result.tables()["weights"].set_index(["bus", "kind", "element"])["weight"]
    assert {name: weights[first["bus"], "line", name] for name in first["lines"]} == first["lines"]
    page = visit(result.save(tmp_path) / "report.html", width=360)
    expect(page.locator(".js-plotly-plot")).to_have_count(len(result.figures()))
    expect(page.locator(".figure").first.locator("text", has_text=first["bus"]).first).to_have_text(first["bus"])
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_embeddings(files, visit, tmp_path):
    result = gridlens.embed(*files, methods=["pca"], samples=1)
    points, drawn = result.tables()["points"], result.figures()["trained: PCA"].data[0]
    assert points["bus"].tolist() == result.to_dict()["names"]
    assert points["x"].tolist() == list(drawn.x)
    page = visit(result.save(tmp_path) / "report.html")
    point = page.locator(".figure .point").first
    colour = point.get_attribute("style")
    page.get_by_label("Colour by").select_option("label")
    expect(point).not_to_have_attribute("style", colour)
    point.hover(force=True)
    expect(page.locator(".hovertext")).to_contain_text(MARKUP)


def test_calibration(visit, tmp_path):
    rng = np.random.default_rng(0)
    said = rng.uniform(0.1, 0.99, 200)
    verdicts = np.where(rng.random(200) < said**3, "confirmed", "rejected")
    result = gridlens.calibrate_findings(pd.DataFrame({"probability": said, "verdict": verdicts}))
    assert set(result.tables()["bins"].groupby("method")["count"].sum()) == {200}
    page = visit(result.save(tmp_path) / "report.html")
    expect(page.locator(".lead")).to_contain_text("did better than the old")
    expect(page.locator(".js-plotly-plot")).to_have_count(len(result.figures()))
    page.get_by_text("Diagrams: temperature").press("Enter")
    expect(page.locator("details[open] .js-plotly-plot")).to_have_count(3)


def test_a_result_without_a_report_shows_its_tables(visit, tmp_path):
    export = pd.DataFrame({"time": ["2025-06-13T10:00Z", "2025-06-13T10:30Z"], "Import [W]": [400, 600], MARKUP: "a"})
    found = gridlens.inspect(export)
    assert found.tables()["daily_energy"].to_numpy().tolist() == [["2025-06-13", 0.5]]
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{found._repr_html_()}", "utf-8")
    frame = visit(tmp_path / "notebook.html").frame_locator("iframe")
    expect(frame.get_by_role("row", name="Headers")).to_contain_text("</script><img src=x")
