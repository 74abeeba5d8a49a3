from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression

import gridlens
from gridlens.detect.graph import Graph
from gridlens.detect.model import SHIPPED, load_model
from gridlens.detect.rescaling import METHODS, Rescaling, same_class_ratio
from gridlens.train.calibration import best_method, cross_validated, fit_rescaling
from gridlens.train.reliability import reliability
from gridlens.train.scores import Scores


def planted(true_log_odds, count=40_000, seed=0):
    rng = np.random.default_rng(seed)
    logits, ratio = rng.normal(-2, 3, count), rng.random(count)
    return Scores(logits, rng.random(count) < expit(true_log_odds(logits, ratio)), ratio, np.arange(count) // 20)


@pytest.mark.parametrize("method", ["temperature", "platt"])
def test_scaling_is_logistic_regression(method):
    scores = planted(lambda z, _: 0.5 * z - 1)
    stock = LogisticRegression(C=1e9, fit_intercept=method == "platt").fit(scores.logits[:, None], scores.labels)
    expected = stock.predict_proba(scores.logits[:, None])[:, 1]
    np.testing.assert_allclose(fit_rescaling(method, scores).probability(scores.logits), expected, atol=1e-3)


def test_histogram_binning_gives_each_bin_its_frequency():
    scores = planted(lambda z, _: 0.5 * z - 1)
    frequency, confidence = calibration_curve(scores.labels, expit(scores.logits), n_bins=10)
    binned = fit_rescaling("histogram", scores).probability(np.log(confidence / (1 - confidence)))
    np.testing.assert_allclose(binned, frequency, atol=1e-3)


def test_scaling_binning_keeps_the_scaled_mean_of_each_bin_and_parts_rare_errors():
    scores = planted(lambda z, _: z - 5)
    scaled, binned = (fit_rescaling(name, scores).probability(scores.logits) for name in ("platt", "scaling-binning"))
    for level in np.unique(binned):
        assert scaled[binned == level].mean() == pytest.approx(level)
    assert binned.max() > 0.8


@pytest.mark.parametrize(
    ("method", "true_log_odds", "slopes"),
    [
        ("class-wise", lambda z, _: np.where(z < 0, 1.5, 0.4) * z, [1.5, 0.4]),
        ("ratio-binned", lambda z, ratio: np.where(ratio < 1 / 3, 0.3, 1.2) * z, [0.3, 1.2, 1.2, 1.2]),
    ],
)
def test_a_planted_temperature_per_group_is_found_and_its_method_chosen(method, true_log_odds, slopes):
    scores = planted(true_log_odds, count=20_000)
    np.testing.assert_allclose(fit_rescaling(method, scores).slopes, slopes, rtol=0.15)
    assert best_method(["temperature", "class-wise", "ratio-binned"], scores) == method


@pytest.mark.parametrize("method", METHODS)
def test_labels_that_are_all_alike_give_no_certainty(method):
    scores = Scores(np.linspace(-1, 3, 20), np.ones(20, bool), np.ones(20), np.arange(20))
    probability = cross_validated(method, scores)
    assert np.all((probability > 0) & (probability < 1))


def test_the_same_class_ratio_counts_lines_only_and_not_the_supply():
    edges = np.array([[0, 1, 1, 2, 2, 3, 1, 3], [1, 0, 2, 1, 3, 2, 3, 1]])
    graph = Graph.of(edge_index=edges, edge_branch=np.array([0, 0, 1, 1, 2, 2, -1, -1]))
    probability = np.array([0.5, 0.9, 0.8, 0.3])
    np.testing.assert_allclose(same_class_ratio(np.log(probability / (1 - probability)), graph)[1:], [0.8, 0.6, 0.2])


def test_the_diagram_is_scikit_learns_and_its_intervals_are_wilsons():
    scores = planted(lambda z, _: 0.5 * z, count=2000)
    probability = expit(scores.logits)
    figures = reliability(probability, scores.labels, np.arange(2000))
    frequency, confidence = calibration_curve(scores.labels, probability, n_bins=10)
    count = np.histogram(probability, 10, (0, 1))[0]
    np.testing.assert_allclose([row["frequency"] for row in figures["bins"]], frequency)
    gaps = np.abs(frequency - confidence)
    assert figures["ece"] == pytest.approx(np.average(gaps, weights=count))
    assert figures["flagged_ece"] == pytest.approx(np.average(gaps[1:], weights=count[1:]))
    for row in figures["bins"]:
        wilson = binomtest(round(row["frequency"] * row["count"]), row["count"]).proportion_ci(method="wilson")
        assert (row["low"], row["high"]) == pytest.approx(wilson, abs=5e-3)


@pytest.mark.parametrize("copies", [1, 3])
def test_noise_is_the_error_that_exact_probabilities_show(copies):
    rng, runs = np.random.default_rng(0), []
    for _ in range(100):
        probability = rng.random(2000) ** 3
        columns = (probability, rng.random(2000) < probability, np.arange(2000))
        runs.append(reliability(*(np.repeat(column, copies) for column in columns)))
    assert np.mean([run["noise"] for run in runs]) == pytest.approx(np.mean([run["ece"] for run in runs]), rel=0.1)


def test_an_overconfident_network_is_put_right_in_its_file(tmp_path):
    model = load_model(SHIPPED)
    with torch.no_grad():
        for parameter in list(model.network.bus_head.parameters())[-2:]:
            parameter *= 5
    result = gridlens.calibrate_network(model, method="temperature", cases=20, workers=1)
    saved = load_model(result.save(tmp_path))
    assert saved.buses == result.model.buses
    assert 0.1 < saved.buses.slopes[0] < 0.4
    figures = result.to_dict()["reliability"]
    assert figures["temperature"]["log_loss"] < 0.7 * figures["before"]["log_loss"]


def test_too_few_simulated_errors_are_refused():
    with pytest.raises(gridlens.InputError, match="too few labels"):
        gridlens.calibrate_network(cases=1)


def test_a_damaged_calibration_is_refused(tmp_path):
    content = replace(load_model(), buses=Rescaling("platt", (), (1.25,), (0.0,))).to_bytes()
    (tmp_path / "model.safetensors").write_bytes(content.replace(b"[1.25]", b"[1, 2]"))
    with pytest.raises(gridlens.InputError, match="damaged"):
        load_model(tmp_path)
