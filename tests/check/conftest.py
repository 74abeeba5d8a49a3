import pytest

import gridlens


@pytest.fixture(scope="session")
def week(tmp_path_factory):
    """A folder with a grid, a week of readings, and the two errors planted in it."""
    return gridlens.simulate_grid(tmp_path_factory.mktemp("week"), buses=60, reroutes=1, wrong_impedances=1, seed=1)


@pytest.fixture(scope="session")
def result(week):
    return gridlens.check(week / "grid.json", week / "meters.parquet")
