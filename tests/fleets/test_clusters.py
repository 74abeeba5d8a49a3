"""Real processes, all on loopback. The members are communities, so that no worker has to import torch."""

import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import dask
import fsspec
import psutil
import pytest
from distributed import Client

import gridlens

DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

# In each worker: the member `deadly` always kills it, and `chance` does so once.
PRELOAD = """
import os, pathlib, signal
from gridlens.fleets import job

def run(folder, *rest, run=job._run):
    if folder.name == "deadly" or (folder.name == "chance" and not pathlib.Path("died").exists()):
        pathlib.Path("died" if folder.name == "chance" else "deadly").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return run(folder, *rest)

job._run = run
"""


@contextmanager
def started(command, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def scheduler(tmp_path):
    """`dask scheduler` and `dask worker`, in a working directory of their own."""
    (home := tmp_path / "elsewhere").mkdir()
    (home / "sabotage.py").write_text(PRELOAD)
    contact = ["--scheduler-file", str(home / "contact.json")]
    with ExitStack() as stack:
        stack.enter_context(started([*DASK, "scheduler", "--port", "0", *LOOPBACK, *contact], cwd=home))
        worker = [*DASK, "worker", "--nthreads", "2", "--preload", "sabotage.py", "--local-directory", "."]
        stack.enter_context(started([*worker, *LOOPBACK, *contact], cwd=home))
        with Client(scheduler_file=contact[1], set_as_default=False) as client:
            address = client.scheduler.address
        yield address


def test_a_member_that_kills_its_worker_takes_no_other_down(members, scheduler, tmp_path):
    folder = members(deadly="homes", sound="homes", chance="homes")
    store = fsspec.filesystem("memory")  # which no other process can see
    store.put(str(folder), f"/{tmp_path.name}", recursive=True)
    result = gridlens.fleet(f"memory://{tmp_path.name}", tmp_path / "out", scheduler=scheduler)
    assert (tmp_path / "elsewhere/died").exists()
    assert list(result.broken) == ["deadly"]
    assert "worker died" in result.broken["deadly"][0]
    assert [(alarm["member"], alarm["system"]) for alarm in result.alarms] == [("chance", "C"), ("sound", "C")]


def test_the_local_cluster_is_private_and_a_killed_run_is_taken_up_where_it_ended(members, threads, tmp_path):
    folder, out = members(**dict.fromkeys("abc", "homes")), tmp_path / "out"
    command = [sys.executable, "-c", "from gridlens.cli import main; main()", "fleet", "in", "--out", "out"]
    with started([*command, "--workers", "1"], cwd=tmp_path) as run:
        eventually(lambda: (out / "a/.fleet-state.json").exists() or run.poll())
        (client := psutil.Process(run.pid)).suspend()
        children = client.children(recursive=True)
        ports = [end for process in (client, *children) for end in process.net_connections() if end.status == "LISTEN"]
    assert {end.laddr.ip for end in ports} == {"127.0.0.1"}
    eventually(lambda: not [child for child in children if child.is_running() and child.status() != "zombie"])
    finished = {state.parent.name for state in out.glob("*/.fleet-state.json")}
    assert "a" in finished
    assert "c" not in finished
    result = gridlens.fleet(folder, out, scheduler=threads)
    assert {member["name"] for member in result.members if member["status"] == "unchanged"} == finished
    assert len({(out / name / "alarms.json").read_bytes() for name in "abc"}) == 1


def test_a_scheduler_that_does_not_answer_is_bad_input(members, tmp_path):
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.1s"}):
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(gridlens.InputError, match="no scheduler answers"):
            gridlens.fleet(members("homes"), tmp_path / "out", scheduler=f"127.0.0.1:{closed.getsockname()[1]}")
