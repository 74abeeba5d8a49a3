import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

from gridlens import InputError
from gridlens.community.vin import Physical, SymbolicRegression, fit_network
from gridlens.community.vin.forest import Forest
from gridlens.community.vin.formula import Formula
from gridlens.community.vin.learners import learn

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 3)) * [1, 100, 2]
Y = X[:, 0] * X[:, 1] / 100 - X[:, 2] + 0.05 * RNG.normal(size=400)
NAMES = ["a", "b", "c"]


@pytest.mark.parametrize("kind", [RandomForestRegressor, ExtraTreesRegressor])
def test_forest_predicts_as_scikit_learn_even_on_its_thresholds(kind):
    forest = kind(n_estimators=5, random_state=0).fit(X, Y)
    tree = forest.estimators_[0].tree_
    on_threshold = np.resize(X, (tree.node_count, 3))
    on_threshold[np.arange(tree.node_count), tree.feature.clip(0)] = tree.threshold
    rows = np.vstack([X[:37], on_threshold])
    np.testing.assert_allclose(Forest.from_trees(forest.estimators_).predict(rows), forest.predict(rows), atol=1e-6)


def test_out_of_bag_predictions_are_scikit_learns():
    forest = RandomForestRegressor(n_estimators=30, oob_score=True, random_state=0)
    _, held_out = learn(forest, X, Y, NAMES, folds=0, seed=0)
    np.testing.assert_allclose(held_out, forest.fit(X, Y).oob_prediction_, atol=1e-6)


@pytest.mark.parametrize("regressor", [LinearRegression(), KNeighborsRegressor()])
def test_any_regressor_gets_scikit_learns_cross_validated_nmse(regressor):
    network = fit_network(pd.DataFrame(X, columns=NAMES).assign(y=Y), "stm", target="y", models=regressor, folds=5)
    expected = np.mean((Y - cross_val_predict(regressor, X, Y, cv=KFold(5))) ** 2) / Y.var()
    assert network.mechanism("y").nmse == pytest.approx(expected)


@pytest.mark.parametrize(("text", "winner"), [("a * b / 100 - c", "physical"), ("a + c", "linear")])
def test_a_physical_model_wins_only_if_it_is_right(text, winner):
    data = pd.DataFrame(X, columns=NAMES).assign(y=Y)
    network = fit_network(data, "stm", target="y", models="linear", rivals={"y": Physical(text)})
    assert network.mechanism("y").learner == winner


def test_symbolic_regression_finds_a_product_and_repeats():
    pytest.importorskip("pyoperon")
    search = SymbolicRegression(members=2, evaluations=15_000, rows=200)
    model = search.evolve(X, Y, ["a", "b (mm)", "c"], seed=0)
    assert np.mean((model.predict(X) - Y) ** 2) / Y.var() < 0.1  # a linear model is left with 0.2
    assert model.members == search.evolve(X, Y, ["a", "b (mm)", "c"], seed=0).members
    assert np.isfinite(model.predict(X * 1e200)).all()


def test_symbolic_regression_of_a_constant_is_that_constant():
    pytest.importorskip("pyoperon")
    model = SymbolicRegression(members=1).evolve(X, np.full(400, 7.0), NAMES, seed=0)
    np.testing.assert_array_equal(model.predict(X), 7.0)


@pytest.mark.parametrize("text", ["print(1)", "a.real", "[a]", "'text'", "a +", "d", "`d`", "log(a, a)", "(" * 500])
def test_a_formula_is_only_arithmetic_on_its_features(text):
    with pytest.raises(InputError, match="formula"):
        Formula(text, ("a",))
