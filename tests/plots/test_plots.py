"""The values that the plots display."""

import numpy as np
import pytest
from fitted_models import MODEL_CASES, get_fitted_model
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import calibration_curve
from sklearn.datasets import make_moons

from optiboost import (
    AdaBoostClassifier,
    AdaBoostStarClassifier,
    OptimalBoostClassifier,
    Stump,
    WeakLearningWarning,
    plots,
)

X, Y = make_moons(300, noise=0.3, random_state=0)


def fit_model(learner, n_rounds=12):
    return OptimalBoostClassifier(learner, 3, n_estimators=n_rounds, nu=0.05, random_state=0).fit(X, Y)


@pytest.fixture(scope="module")
def model():
    return fit_model(Stump())


@pytest.fixture
def ax():
    return Figure().subplots()


def test_margin_plot_matches_empirical_distribution(model, ax):
    margins, fractions = plots.MarginDisplay.from_estimator(model, X, Y, ax=ax).line_.get_data()
    assert np.asarray(fractions)[np.asarray(margins) <= 0].max() == np.mean(model.margins(X, Y) <= 0) > 0


def test_edge_line_is_median_over_voters(model, ax):
    (line,) = plots.EdgesByRoundDisplay.from_estimator(model, ax=ax).lines_
    assert_allclose(line.get_ydata(), np.median([voter.edges for voter in model.voters_], axis=0))


def test_margins_by_round_match_shorter_fits(model, ax):
    display = plots.MarginsByRoundDisplay.from_estimator(model, X, Y, n_points=3, ax=ax)
    assert display.rounds.tolist() == [1, 3, 12]
    for point, n_rounds in enumerate(display.rounds):
        margins = fit_model(Stump(), int(n_rounds)).margins(X, Y)
        for quantile, values in display.margins.items():
            assert values[point] == pytest.approx(np.quantile(margins, quantile))


@pytest.mark.parametrize("name", MODEL_CASES)
def test_last_round_margins_match_model_margins(name, ax):
    (model, rows), labels = get_fitted_model(name), MODEL_CASES[name]()[2]
    display = plots.MarginsByRoundDisplay.from_estimator(model, rows, labels, ax=ax)
    final_margins = [values[-1] for values in display.margins.values()]
    assert_allclose(final_margins, np.quantile(model.margins(rows, labels), list(display.margins)), atol=1e-12)


def test_margins_by_round_reject_unknown_labels(model, ax):
    with pytest.raises(ValueError, match="Row 1 of y"):
        plots.MarginsByRoundDisplay.from_estimator(model, X[:2], [0, 7], ax=ax)


def test_calibration_agrees_with_scikit_learn(model, ax):
    display = plots.CalibrationDisplay.from_estimator(model, X, Y, n_bins=4, ax=ax)
    expected = calibration_curve(Y, model.predict_proba(X)[:, 1], n_bins=4, strategy="quantile")
    assert_allclose([display.prob_true, display.prob_pred], expected)


def test_importance_plot_selects_largest_and_escapes_names(ax):
    plots.ImportanceDisplay([0.2, 0.1, 0.7], ["b", "c", r"$\frac$"], max_features=2).plot(ax)
    assert_array_equal([bar.get_width() for bar in ax.patches], [0.2, 0.7])
    ax.figure.draw_without_rendering()  # Unescaped, the name would be invalid mathtext.


def test_plots_accept_model_without_hypotheses(ax):
    xor = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), [0, 1, 1, 0]
    with pytest.warns(WeakLearningWarning):
        empty_model = AdaBoostStarClassifier().fit(*xor)
    assert plots.EdgesByRoundDisplay.from_estimator(empty_model, ax=ax).edges == {}
    assert plots.MarginsByRoundDisplay.from_estimator(empty_model, *xor, ax=ax).margins[0.5].tolist() == [0]


def test_samme_edges_are_relative_to_random_guessing():
    X = np.arange(100.0)[:, None]
    model = AdaBoostClassifier(n_estimators=1).fit(X, X[:, 0] // 20)
    (edges,) = plots.EdgesByRoundDisplay.from_estimator(model, ax=Figure().subplots()).edges.values()
    assert edges[0, 0] == pytest.approx(0.25)  # Two of five classes are correct; random guessing gets one.
