"""The size of the grid report, the time to write it, and the time until a browser has drawn it.

python benchmarks/report_size.py [FOLDER ...]

A folder holds grid.json and meters.parquet; without one, an area and a town are generated. `check_s` and `save_s` are
warm CPU seconds, and `open_s` is on the clock. Needs chromium on PATH. Exits with 1 past 15 MB or 3 s to open.
"""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

import gridlens

MOST_MB, MOST_OPEN_S = 15, 3
GENERATED = {
    "area": {"buses": 110},
    "town": {"buses": 600, "transformers": 4, "reroutes": 2},
}
DRAWN = """async () => {
    await new Promise(painted => requestAnimationFrame(() => setTimeout(painted)));
    return document.querySelector("#map path") && performance.now() / 1000;
}"""


def measure(folder, out, browser):
    start = time.process_time()
    result = gridlens.check(folder / "grid.json", folder / "meters.parquet")
    checked = time.process_time()
    report = result.save(out) / "report.html"
    saved = time.process_time()
    page = browser.new_page()
    page.goto(report.as_uri())
    open_s = page.evaluate(DRAWN)
    page.close()
    figures = {
        "check_s": checked - start,
        "save_s": saved - checked,
        "mb": report.stat().st_size / 1e6,
        "open_s": open_s,
    }
    counts = {"buses": len(result.to_dict()["buses"]), "findings": len(result.findings)}
    return counts | {name: round(value, 2) for name, value in figures.items()}


def main(folders):
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser, out = playwright.chromium.launch(executable_path=shutil.which("chromium")), Path(scratch, "out")
        measure(gridlens.simulate_grid(Path(scratch, "warm"), buses=60), out, browser)
        folders = folders or [gridlens.simulate_grid(Path(scratch, name), **GENERATED[name]) for name in GENERATED]
        rows = [{"case": folder.name} | measure(folder, out, browser) for folder in folders]
    print(*map(json.dumps, rows), sep="\n")
    return any(row["mb"] > MOST_MB or row["open_s"] > MOST_OPEN_S for row in rows)


if __name__ == "__main__":
    sys.exit(main([Path(folder) for folder in sys.argv[1:]]))
