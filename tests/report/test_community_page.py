import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from community.homes import COMMUNITY, ONSET, live, model, sudden
from playwright.sync_api import expect

import gridlens
from gridlens.report.community import community_report

MARKUP = '=</script><img src=x onerror="alert(1)">'


@pytest.fixture(scope="module")
def monitor():
    """B's battery fails on the ninth day, and C falls silent for the last two."""
    rows = live(sudden("B", "rate", 0.8), days=20)
    rows.loc[rows.index[-48:], [column for column in rows if column.startswith("C_")]] = np.nan
    return model().monitor(rows)


@pytest.fixture(scope="module")
def report(monitor, tmp_path_factory):
    return monitor.save(tmp_path_factory.mktemp("community")) / "report.html"


def states(page, home):
    return page.locator("#homes tr", has=page.get_by_role("rowheader", name=home, exact=True)).locator("td")


def test_an_installer_gets_the_home_the_loss_and_the_steps(monitor, report, visit):
    fault, page = monitor.alarms[0], visit(report)
    expect(states(page, "B")).to_have_text(["OK", "Fault", "Could not look", re.compile("OK|Could not look")])
    expect(states(page, "C")).to_have_text(["No data"] * 4)
    card = page.locator(f"#alarm-{fault.id}")
    assert float(card.locator(".lost").inner_text().split()[0]) == pytest.approx(fault.energy_lost_kwh, abs=0.5)
    expect(card).to_contain_text("limits on charging and discharging current")
    expect(card.get_by_role("img")).to_have_count(2)
    states(page, "C").first.get_by_role("link").press("Enter")
    expect(page.get_by_text("any loss is unknown")).to_be_visible()

    page.evaluate("window.print = () => {}")
    card.get_by_role("button", name="Print").click()
    page.emulate_media(media="print")
    sheet = page.locator("body").inner_text()
    assert "B: Battery" in sheet
    assert "C: All data" not in sheet
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 1


def test_the_slider_moves_the_network_through_time(report, visit):
    page = visit(report)
    slider, root, off = page.get_by_role("slider"), page.locator("#graph .root text"), page.locator("#graph .off text")
    expect(root).to_have_text("B_soc_pct")
    lost_links = page.locator("#graph .removed").count()

    slider.press("Home")
    expect(off.filter(has_text="B_soc_pct")).to_have_count(0)
    assert page.locator("#graph .removed").count() < lost_links
    first = slider.get_attribute("aria-valuetext")
    slider.press("ArrowRight")
    expect(page.locator("#when")).not_to_have_text(first)

    box = slider.bounding_box()
    page.mouse.move(box["x"] + 20, middle := box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.7 * box["width"], middle)
    page.mouse.up()
    expect(root).to_have_text("B_soc_pct")
    page.locator(".alarm", has_text="B: Battery").get_by_role("button", name="network").click()
    assert pd.Timestamp(page.locator("#when").inner_text().split(",")[0], tz="UTC") >= ONSET
    dashes = page.locator("#network .legend .link:not(.unchanged)").evaluate_all(
        "links => links.map(link => getComputedStyle(link).strokeDasharray)"
    )
    assert len(set(dashes)) == 3


def test_names_stay_text_on_a_phone_and_in_a_notebook(visit, tmp_path):
    history, config = COMMUNITY.telemetry("2024-04-25", 30), COMMUNITY.config()
    home = {channel: MARKUP + column for channel, column in config["systems"]["A"].items()}
    names = {column.removeprefix(MARKUP): column for column in home.values()}
    fitted = gridlens.fit_community(history.rename(columns=names), {"systems": {MARKUP: home}})
    monitor = fitted.monitor(live(sudden("A", "meter", 0.5), days=14).rename(columns=names))
    page = visit(monitor.save(tmp_path) / "report.html", width=360)
    expect(page.locator(".alarm .what").first).to_contain_text(f"{MARKUP}A_grid_kw reads")
    expect(page.get_by_role("status")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{monitor._repr_html_()}", "utf-8")
    frame = visit(tmp_path / "notebook.html").frame_locator("iframe")
    frame.locator(".alarm > summary").first.click()
    frame.locator("#homes").get_by_role("link", name="Fault").click()
    expect(frame.locator(".alarm .steps").first).to_be_visible()


def test_many_homes_share_rows_and_none_is_called_sound_unseen(monitor, visit, tmp_path):
    document, names = monitor.to_dict(), [f"H{number}" for number in range(188)]
    checks = [replace(check, system=name) for name in names for check in monitor.checks if check.system == "A"]
    document["checks"] = [
        {key: getattr(check, key) for key in check.__slots__}
        | ({"state": "stood down", "reason": "it is on a timer"} if check.system == "H7" else {})
        for check in checks
    ]
    document["alarms"] = [document["alarms"][0] | {"id": name, "system": name} for name in names[100:]]
    document |= {"systems": names, "vin": monitor.vin | {"edges": []}}
    (tmp_path / "report.html").write_text(community_report(document, [], lambda _: None), "utf-8")
    page = visit(tmp_path / "report.html", fragment="#alarm-H187")
    expect(page.locator("#alarm-H187 .steps")).to_be_in_viewport()
    expect(page.locator("#homes tbody tr")).to_have_count(88 + 2)
    expect(states(page, "H7")).to_have_text(["Stood down"] * 4)
    expect(page.locator(".lane")).to_have_count(12)
    assert (tmp_path / "report.html").stat().st_size < 500_000


@pytest.mark.parametrize("hours", [0, 1])
def test_no_data_yet_is_no_clean_bill(hours):
    monitor = model().monitor()
    monitor.update(live(days=1).head(2 * hours))
    page = monitor._page()
    assert "No open fault" not in page
    assert ">OK<" not in page
    assert list(monitor.tables()["alarms"])[:3] == ["id", "time", "kind"]
    assert monitor.figures() == {}


def test_tables_and_figures(monitor):
    tables, figures, fault = monitor.tables(), monitor.figures(), monitor.alarms[0]
    assert tables["alarms"].set_index("id")["onset"][fault.id] == fault.onset
    assert tables["similarity"]["spearman"].tolist() == list(figures["similarity"].data[0].y) == monitor.vin["spearman"]
    assert set(figures) == {"similarity", "network", fault.id}
    np.testing.assert_allclose(figures[fault.id].data[1].y, monitor.behaviour(fault)["observed_soc_pct"])
