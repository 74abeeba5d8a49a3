"""What the tests of the watch share: rows with known alarms, and ways to run a watch and to read what it sent."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache

import pandas as pd
from community.homes import COMMUNITY, START, model

import gridlens
from gridlens.simulate.community import Fault

HOUR = pd.Timedelta(hours=1)


def rows(interval_min=60):
    """Ten days with a meter that is wrong and then repaired, a roof that fails, and a home that falls silent."""
    return _rows(interval_min).copy()


@cache
def _rows(interval_min):
    faults = [
        Fault("A", "meter", 0.3, START + 24 * HOUR, 1, START + 72 * HOUR),
        Fault("B", "pv", 0.6, START + 120 * HOUR, 1),
    ]
    table = COMMUNITY.telemetry(START, 10, faults=faults, interval_min=interval_min)
    table.loc[table["time"].between(START + 90 * HOUR, START + 100 * HOUR), table.columns.str.startswith("C_")] = None
    return table


def events_of(monitor):
    """What a watch must send for these alarms."""
    raised = {(alarm.id, "raised", alarm.time.isoformat()) for alarm in monitor.alarms}
    return raised | {(alarm.id, "cleared", alarm.cleared.isoformat()) for alarm in monitor.alarms if alarm.cleared}


def told(events):
    return {(event["id"], event["event"], event["cleared"] or event["time"]) for event in events}


def sent_to(path):
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def watch_once(source, folder, **options):
    """One run from the state in `folder`, with its alarms added to alarms.jsonl there."""
    options = {"to": folder / "alarms.jsonl", "once": True} | options
    return gridlens.watch_community(model(), source, folder / "state", **options)


@contextmanager
def command(folder, source, *options):
    """The command, once it is watching. It is killed at the end."""
    if not (folder / "model").exists():
        model().save(folder / "model")
    program = [sys.executable, "-c", "from gridlens.cli import main; main()"]
    arguments = [*program, "community", "watch", "model", source, "--state", "state", *options]
    with subprocess.Popen(arguments, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "Watching" in (line := process.stderr.readline()), line + process.stderr.read()
            yield process
        finally:
            process.kill()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
