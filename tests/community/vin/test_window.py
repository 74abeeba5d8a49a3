import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.ensemble import RandomForestRegressor
from sklearn.inspection import permutation_importance
from sklearn.metrics import ndcg_score

from gridlens.community.vin import Method, Stream, analyse, fit_network
from gridlens.community.vin.similarity import ndcg, spearman
from gridlens.community.vin.window import SlidingWindow

INPUTS = ["a", "b", "c"]
FOREST = RandomForestRegressor(n_estimators=10, random_state=0)


def sample(rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 3)), columns=INPUTS)
    return table.assign(y=2 * table.a + table.b * table.a + 0.1 * table.c + 0.1 * rng.normal(size=rows))


@pytest.fixture(scope="module")
def network():
    return fit_network(sample(600, 0), "stm", target="y", models=FOREST, folds=0)


@pytest.fixture(scope="module")
def forest():
    return FOREST.fit(sample(600, 0)[INPUTS].to_numpy(), sample(600, 0).y)


@pytest.mark.parametrize("end", [29, 30, 255, 256, 299])
def test_each_window_equals_shuffling_it_from_scratch(network, forest, end):
    live, window = sample(300, 1), SlidingWindow(network.mechanisms, size=30, repeats=3)
    rise = window.update(live).rise[end]
    slots = live[end - 29 : end + 1].sort_index(key=lambda row: row % 30)
    x, y = slots[INPUTS].to_numpy(), slots.y.to_numpy()
    for column in range(3):
        shuffled = [np.where(np.arange(3) == column, x[donors], x) for donors in window.donor_slot]
        expected = np.mean([(y - forest.predict(s)) ** 2 for s in shuffled]) - np.mean((y - forest.predict(x)) ** 2)
        assert rise[column] == pytest.approx(expected, abs=1e-5)


def test_a_window_agrees_with_scikit_learn_within_its_noise(network, forest):
    live, repeats = sample(100, 2), 40
    theirs = permutation_importance(
        forest, live[INPUTS].to_numpy(), live.y, scoring="neg_mean_squared_error", n_repeats=repeats, random_state=0
    )
    ours = SlidingWindow(network.mechanisms, repeats=repeats).update(live).rise[-1]
    assert (np.abs(ours - theirs.importances_mean) < 3 * theirs.importances_std * np.sqrt(2 / repeats)).all()


def test_rows_one_by_one_equal_one_batch(network):
    live, method = sample(70, 3), Method(window=20)
    live.iloc[30:35, 0] = np.nan
    stream = Stream(network, method)
    parts = [stream.update(live[a:b]).impacts for a, b in [(0, 5), (5, 5), *((k, k + 1) for k in range(5, 70))]]
    pd.testing.assert_frame_equal(pd.concat(parts), analyse(network, live, method).impacts, check_index_type=False)


def test_a_window_depends_on_no_row_outside_it(network):
    live = sample(400, 4)
    live.iloc[[149, 250], :] = 1e12
    alone = analyse(network, live[150:250], first_row=150)
    pd.testing.assert_frame_equal(alone.impacts, analyse(network, live).impacts.loc[[249]], check_index_type=False)


@pytest.mark.parametrize(("silent", "unknown"), [("c", [False, False, True]), ("a", [True, True, True])])
def test_a_silent_input_blinds_a_model_only_if_it_matters(network, silent, unknown):
    impacts = analyse(network, sample(100, 5).assign(**{silent: np.nan})).impacts
    assert impacts.isna().iloc[0].tolist() == unknown


def test_similarities_are_those_of_scipy_and_scikit_learn_with_ties_and_gaps():
    reference, current = np.random.default_rng(0).integers(0, 6, (2, 20, 12)).astype(float)
    current[::2, 3] = np.nan
    for a, b, rho, gain in zip(reference, current, spearman(reference, current), ndcg(reference, current), strict=True):
        a, b = a[~np.isnan(b)], b[~np.isnan(b)]
        assert (rho, gain) == pytest.approx((spearmanr(a, b).statistic, ndcg_score([a], [b])))
