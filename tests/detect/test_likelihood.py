"""The shortcuts through time-summed moments, against the same Gaussian model written out in full."""

from dataclasses import replace

import numpy as np
import pytest

from gridlens.detect.hypothesis import as_modelled
from gridlens.detect.moments import moments_of
from gridlens.detect.scan import scan
from gridlens.detect.signals import signals_of
from gridlens.detect.sizes import SizePrior
from gridlens.grid.geometry import geometry_of
from gridlens.grid.topology import find_areas
from gridlens.simulate.cases import Scenario, simulate_case


def start(seed, **scenario):
    case = simulate_case(seed, Scenario(**{"buses": 25, "steps": 24} | scenario))
    (area,) = find_areas(case.model)
    signals = signals_of(case.model, area, case.readings)
    return signals, *as_modelled(signals, area, geometry_of(case.model, area))


@pytest.mark.parametrize("seed", range(3))
def test_the_misfit_is_that_of_the_full_regression(seed):
    _, hypothesis, residuals = start(seed)
    hypothesis = replace(hypothesis, looseness=0.5)
    area, fit, (phase,), (band,) = hypothesis.area, hypothesis.fit, residuals.phases, hypothesis.moments.bands
    size, vectors = np.linalg.eigh(band.precision)
    whiten = (vectors * np.sqrt(np.maximum(size, 0))).T
    meters, amps = phase.drops.meters, phase.clean.alike(phase.drops.amps)
    flows = area.paths[:, phase.drops.loaded] @ amps
    terms = [
        (whiten @ np.outer(area.paths[branch, meters], ohm @ flows[:, branch])).ravel()
        for branch, ohm in zip(fit.branch, fit.ohm.T, strict=True)
    ]
    left = (whiten @ (phase.drop_volt - area.drop_volt(*amps, nodes=phase.drops.loaded)[meters])).ravel()
    covariance = np.eye(len(left)) + np.transpose(terms) @ terms
    assert fit.misfit == pytest.approx(left @ np.linalg.solve(covariance, left), rel=1e-5)
    assert 2 * np.log(np.diagonal(fit.factor)).sum() == pytest.approx(np.linalg.slogdet(covariance)[1])


@pytest.mark.parametrize("seed", range(3))
def test_updated_moments_equal_those_of_the_changed_area(seed):
    signals, hypothesis, residuals = start(seed)
    found = scan(hypothesis, nearest=3)
    moved = hypothesis.plus(found.repair(int(np.argmax(found.log_ratio - 1e9 * (found.target < 0)))))
    (updated,), (fresh,) = moved.moments.bands, moments_of(moved.area, residuals).bands
    np.testing.assert_allclose(updated.time, fresh.time, atol=1e-6)
    np.testing.assert_allclose(updated.flow_drop, fresh.flow_drop, atol=1e-6)
    paths = moved.area.paths[:, signals.meters]
    np.testing.assert_allclose(updated.space, paths @ updated.precision @ paths.T, atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_with_exact_cables_a_scan_equals_fitting_each_repair(seed):
    hypothesis = replace(start(seed, steps=600, scatter=0.0)[1], looseness=0.0)
    found = scan(hypothesis, nearest=2)
    best = np.argsort(-found.log_ratio)[:40]
    exact = [hypothesis.plus(found.repair(index)).log_likelihood - hypothesis.log_likelihood for index in best]
    np.testing.assert_allclose(found.log_ratio[best], exact, atol=0.01)


@pytest.mark.parametrize(("estimate", "error"), [(0.03, 0.002), (-0.02, 0.01), (0.5, 3.0)])
def test_the_size_prior_integrates_as_quadrature_does(estimate, error):
    weight, mean, sd = np.array([[0.5, 0.2, 0.3], [0.02, 0.06, 0.02], [0.005, 0.01, 0.05]])
    size, step = np.linspace(0.001, 0.6, 200_000, retstep=True)
    parts = np.exp(-0.5 * ((size[:, None] - mean) / sd) ** 2)
    posterior = (parts / parts.sum(axis=0) / step) @ weight * np.exp(-0.5 * ((size - estimate) / error) ** 2)
    prior = SizePrior(weight[None], mean[None], sd[None], np.full((1, 3), 0.001))
    (log_mass,), (expected,) = prior.posterior(np.array([estimate]), np.array([error]))
    assert log_mass == pytest.approx(np.log(posterior.sum() * step), abs=2e-3)
    assert expected == pytest.approx(posterior @ size / posterior.sum(), rel=2e-3)
