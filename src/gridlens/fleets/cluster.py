"""Runs jobs on Dask, one per worker at a time.

Each job is pinned to its worker. So a death points at one job, and Dask does not hand that job on to kill the rest.
"""

import asyncio
import logging
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from gridlens.errors import GridlensError, InputError, Problem, import_extra
from gridlens.fleets.job import Job, Outcome, work

PATIENCE_S = 120
"""How long a cluster may be without any worker."""

_POLL_S = 0.5
_BYTES_PER_WORKER = 2**31
_LOOPBACK = "127.0.0.1"
_LOCAL_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}


class NoWorkers(GridlensError):
    pass


@dataclass(frozen=True, slots=True)
class _Running:
    job: Job
    task: Any
    outcome: Future[Outcome]


class Cluster(ExitStack):
    """Starts or connects with the first job, so a run with nothing to do needs none."""

    def __init__(self, scheduler: str | None, workers: int | None, members: int) -> None:
        super().__init__()
        self._distributed = import_extra("distributed", "fleet")
        self._scheduler, self._workers, self._members = scheduler, workers, members
        self._client: Any = None

    def run(self, jobs: Iterator[Job], *, alone: bool = False) -> Iterator[tuple[Job, Outcome | None]]:
        """Each job with its outcome, or with None if its worker died. Only one job is read ahead."""
        running: dict[str, _Running] = {}
        finished: list[tuple[Job, Outcome | None]] = []
        waiting, seen = next(jobs, None), None
        while waiting or running or finished:
            alive = self._alive()
            seen = time.monotonic() if alive or seen is None else seen
            for worker, entry in list(running.items()):
                if entry.outcome.done() or worker not in alive:
                    finished.append((entry.job, self._collect(running.pop(worker), worker)))
            for worker in alive:
                if waiting and worker not in running and not (alone and running):
                    running[worker] = self._submit(waiting, worker)
                    waiting = next(jobs, None)
            while finished:  # only now, so that the workers do not wait for the disk
                yield finished.pop()
            if running:
                wait([entry.outcome for entry in running.values()], _POLL_S, FIRST_COMPLETED)
            elif waiting:
                if time.monotonic() - seen > PATIENCE_S:
                    raise NoWorkers(f"The cluster has had no worker for {PATIENCE_S} s. Start one, and run this again.")
                time.sleep(_POLL_S)

    def _alive(self) -> list[str]:
        self._client = self._client or self._connect()
        try:
            if self._client.status == "running":
                return list(self._client.nthreads())
        except OSError:
            pass
        raise GridlensError("The scheduler has gone. Run this again to do the rest.")

    def _submit(self, job: Job, worker: str) -> _Running:
        task = self._client.submit(_on_worker, job, key=f"gridlens-{uuid4().hex}", workers=[worker])
        # Future.result() would block for ever if the worker died between finishing and being asked.
        return _Running(job, task, asyncio.run_coroutine_threadsafe(_fetch(task), self._client.loop.asyncio_loop))

    def _collect(self, entry: _Running, worker: str) -> Outcome | None:
        if entry.outcome.cancel():
            entry.task.cancel()
            return None
        entry.task.release()
        try:
            return entry.outcome.result()
        except (self._distributed.KilledWorker, self._distributed.CancelledError):
            return None
        except Exception as error:
            remedy = "Install this gridlens for the scheduler and every worker"
            raise GridlensError(f"The worker at {worker} cannot do the work: {error}. {remedy}.") from error

    def _connect(self) -> Any:
        dask = import_extra("dask", "fleet")
        self.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}))
        if self._scheduler is None:
            self.enter_context(dask.config.set(_LOCAL_SETTINGS))
            try:
                return self.enter_context(self._distributed.Client(self._local(), set_as_default=False))
            except RuntimeError as error:
                remedy = 'In a script, call gridlens.fleet under `if __name__ == "__main__":`'
                raise GridlensError(f"The local workers did not start. {remedy}.") from error
        try:
            return self.enter_context(self._distributed.Client(self._scheduler, set_as_default=False))
        except (OSError, ValueError, TypeError) as error:
            remedy = "Give the address that `dask scheduler` printed, such as tcp://127.0.0.1:8786"
            raise InputError(Problem(self._scheduler, f"no scheduler answers here ({error})", remedy)) from error

    def _local(self) -> Any:
        from dask.system import CPU_COUNT
        from distributed.system import MEMORY_LIMIT

        import_extra("cryptography", "fleet")
        workers = self._workers or max(1, min(CPU_COUNT, MEMORY_LIMIT // _BYTES_PER_WORKER))
        cluster = self._distributed.LocalCluster(
            n_workers=min(workers, self._members),
            threads_per_worker=1,
            memory_limit=0,  # an equal share would fail a large area that passes alone
            host=_LOOPBACK,
            security=True,  # keys for this run only: a scheduler runs the code of whoever can connect
            dashboard_address=None,
            # Dask has no way to leave out its HTTP server. It gets no routes, and must not take port 8787.
            scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},
            silence_logs=logging.CRITICAL,
        )
        return self.enter_context(cluster)


def _on_worker(job: Job) -> Outcome:
    from distributed import get_worker

    return work(job, get_worker().local_directory)  # Dask clears that folder after a worker's death too


async def _fetch(task: Any) -> Outcome:
    return await task
