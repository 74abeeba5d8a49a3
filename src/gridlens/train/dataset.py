"""Generates samples in parallel and keeps them on disk in shards, so that an interrupted run loses little."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

import numpy as np
import safetensors.numpy
from threadpoolctl import threadpool_limits

from gridlens.detect.graph import Graph
from gridlens.grid.model import Grid
from gridlens.io.output import write_files
from gridlens.progress import Progress
from gridlens.train.samples import Arrays, Kind, Split, sample

Job = TypeVar("Job")
Answer = TypeVar("Answer")

_SHARD_SIZE = 100


def in_parallel(work: Callable[[Job], Answer], jobs: Sequence[Job], workers: int) -> Iterator[Answer]:
    """The answers in order, from one single-threaded process per worker."""
    if workers <= 1 or len(jobs) <= 1:
        yield from map(work, jobs)
        return
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        yield from pool.map(partial(_on_one_thread, work), jobs)


def _on_one_thread(work: Callable[[Job], Answer], job: Job) -> Answer:
    with threadpool_limits(1):
        return work(job)


def graphs(
    folder: Path,
    split: Split,
    kind: Kind,
    count: int,
    *,
    seed: int,
    own_grids: Sequence[Grid],
    workers: int,
    progress: Progress,
) -> list[Graph]:
    """The first `count` samples of a split, generating the shards that `folder` lacks."""
    shards = [range(first, min(first + _SHARD_SIZE, count)) for first in range(0, count, _SHARD_SIZE)]
    names = {shard: f"{split}-{kind}-{shard.start}-{shard.stop}.safetensors" for shard in shards}
    missing = [shard for shard in shards if not (folder / names[shard]).exists()]
    contents = in_parallel(partial(_shard, seed, split, kind, own_grids), missing, workers)
    for shard, content in zip(missing, contents, strict=True):
        write_files(folder, {names[shard]: content})
        progress(f"Generating {split} grids ({kind})", shards.index(shard) + 1, len(shards))
    samples: dict[int, Arrays] = {}
    for name in names.values():
        for key, array in safetensors.numpy.load_file(folder / name).items():
            index, field = key.split("/")
            samples.setdefault(int(index), {})[field] = array
    return [Graph.of(**samples[index]) for index in range(count)]


def _shard(seed: int, split: Split, kind: Kind, own_grids: Sequence[Grid], indices: range) -> bytes:
    arrays = {
        f"{index}/{field}": np.ascontiguousarray(array, np.float32 if array.dtype.kind == "f" else None)
        for index in indices
        for field, array in sample(seed, split, kind, index, own_grids).items()
    }
    return safetensors.numpy.save(arrays)
