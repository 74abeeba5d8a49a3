"""The generator against conservation of energy and worked examples, and the sun against pvlib."""

import numpy as np
import pandas as pd
import pytest
from pvlib.solarposition import get_solarposition

from gridlens.community.alarms.sun import Site
from gridlens.simulate.community import Fault, random_community
from gridlens.simulate.community_dispatch import dispatch


def test_surplus_goes_to_the_own_battery_first_and_then_to_the_neighbours():
    ones = np.ones((1, 3))
    ratings = {"capacity_kwh": 100 * ones, "limit_kw": 2 * ones, "reserve": np.zeros(3), "efficiency": np.ones(3)}
    power_kw, _ = dispatch(np.array([[4.0, 0.5, -3.0]]), flow_share=ones, step_h=1, shares_surplus=True, **ratings)
    assert power_kw.tolist() == [[2.0, 1.5, -2.0]]


def test_energy_is_conserved_and_the_power_limit_falls_as_planted():
    community = random_community(2, seed=0, logs_battery=True)
    rows = community.telemetry("2024-06-01", 10, faults=[Fault("A", "rate", 0.6, "2024-05-01")])
    supplied = rows["A_grid_kw"] + rows["A_pv_kw"]
    np.testing.assert_allclose(supplied, rows["A_load_kw"] + rows["A_battery_kw"], atol=0.1)
    assert rows["A_battery_kw"].max() == pytest.approx(0.4 * community.homes[0].power_kw, rel=0.03)


@pytest.mark.parametrize(("latitude", "longitude"), [(48.3, 14.3), (-26.0, 28.0), (36.1, -79.9)])
def test_the_site_is_found_from_daylight_and_its_sun_is_pvlibs(latitude, longitude):
    time = pd.date_range("2025-02-20", periods=60 * 24, freq="h", tz="UTC")
    day = time.as_unit("s").asi8 / 86400
    elevation = get_solarposition(time, latitude, longitude)["elevation"].to_numpy()
    sun = Site(latitude_deg=latitude, longitude_deg=longitude).sun(day)
    np.testing.assert_allclose(np.degrees(np.arcsin(sun[2])), elevation, atol=0.6)
    light = np.maximum(np.sin(np.radians(elevation)), 0) ** 1.2 * np.random.default_rng(0).uniform(0.3, 1, len(day))
    found = Site.fit(day, 1.0, light)
    assert (found.latitude_deg, found.longitude_deg) == pytest.approx((latitude, longitude), abs=5)
