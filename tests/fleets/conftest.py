import shutil

import pytest
from community.homes import live, model, sudden
from distributed import LocalCluster

import gridlens


@pytest.fixture(scope="session")
def _originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    gridlens.simulate_grid(folder / "north", buses=30, days=3, seed=1)
    gridlens.simulate_grid(folder / "south", buses=30, days=3, seed=2, reroutes=0)
    model().save(folder / "homes/model")
    live(sudden("C", "pv", 0.4), days=18).to_parquet(folder / "homes/live.parquet")
    return folder


@pytest.fixture
def members(_originals, tmp_path):
    """Lays out a fleet. Each member is a copy of north (one error), south (none) or homes (one fault)."""

    def members(*names, **copies):
        for name, original in (dict(zip(names, names, strict=True)) | copies).items():
            shutil.copytree(_originals / original, tmp_path / "in" / name)
        return tmp_path / "in"

    return members


@pytest.fixture(scope="package")
def threads():
    """The address of a cluster within this process, which spares its workers the import of torch."""
    options = {"host": "127.0.0.1", "protocol": "tcp", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, dashboard_address=None, **options) as cluster:
        yield cluster.scheduler_address
