import json

import gridlens


def test_the_demo_finds_what_it_planted(tmp_path):
    demo = gridlens.demo(tmp_path)
    planted = json.loads((tmp_path / "input" / "truth.json").read_text())["errors"]
    found = [finding for finding in demo.check.findings if finding.probability >= 0.5]
    assert {finding.element for finding in found} == {error["line"] for error in planted}
    faults = {
        (alarm["system"], alarm["component"]) for alarm in demo.monitor.to_dict()["alarms"] if alarm["kind"] == "fault"
    }
    assert faults == {("B", "battery"), ("C", "pv")}
    assert all("<title>" in report.read_text() for report in (demo.grid_report, demo.community_report))
