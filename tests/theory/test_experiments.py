"""`optiboost experiment`, at small sizes."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import log_loss, roc_auc_score

from optiboost import OptimalBoostClassifier, Stump, theory
from optiboost.cli.commands.experiment import experiment
from optiboost.data.schema import ColumnType, ParseOptions, TypedColumns
from optiboost.sampling.plans import Bootstraps, Partition, RandomSubSamples
from optiboost.tables import read_training
from optiboost.theory.experiments import adversary, voters
from optiboost.theory.experiments.labelled_table import LabelledTable
from optiboost.theory.experiments.results import compute_mean_curve

pytestmark = pytest.mark.slow


def invoke_experiment(command, *extra_arguments):
    return CliRunner().invoke(experiment, [*command.split(), *map(str, extra_arguments)], catch_exceptions=False)


def run_experiment(directory, command, *extra_arguments):
    name, result = command.split()[0], invoke_experiment(command, *extra_arguments, "--output", directory / "out")
    assert result.exit_code == 0, result.output
    assert "100%" not in result.stderr  # The progress bar appears only on a terminal.
    assert (directory / "out" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    return pd.read_csv(directory / "out" / f"{name}.csv")


def make_numeric_table(columns, labels):
    return LabelledTable(TypedColumns(columns, dict.fromkeys(columns, ColumnType()), ParseOptions()), labels)


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 3)), columns=list("abc")).assign(d=rng.choice(["p", "q"], 400))
    return frame.assign(label=np.where(frame.a + frame.b + frame.c + (frame.d == "p") > 0.5, "yes", "no"))


@pytest.fixture
def data_options(frame, tmp_path):
    frame.to_csv(tmp_path / "voters.csv", index=False)
    return "--data", tmp_path / "voters.csv", "--target", "label"


def test_lower_bound_errors_are_near_error_floor(tmp_path):
    rows = run_experiment(tmp_path, "lower-bound --points 128 --hypotheses 512 --sizes 32,128 --voters 3 --repeats 3")
    ratios = (rows.error / rows.floor).groupby(rows.learner).mean()
    assert len(ratios) == 6
    assert set(rows.m) == {32, 128}
    assert ratios.between(0.85, 1.35).all()


def test_capacity_grows_with_the_class_and_is_seeded(tmp_path):
    command = "capacity --gammas 0.1,0.2 --hypotheses 16,128 --repeats 3"
    rows = run_experiment(tmp_path, command)
    means = rows.groupby(["hypotheses", "gamma"]).u.mean()
    assert means[128, 0.1] > max(means[16, 0.1], means[128, 0.2])
    assert (rows.u < rows.predicted).all()
    assert run_experiment(tmp_path, command).equals(rows)
    assert not run_experiment(tmp_path, command, "--seed", 1).equals(rows)


def test_adversary_keeps_edge_and_adaboost_error_exceeds_optimal(tmp_path):
    rows = run_experiment(tmp_path, "adversary --points 512 --gamma 0.07 --voters 3 --repeats 2")
    means = rows.groupby("learner").m_times_error.mean()
    assert rows.least_edge.min() >= 0.14 - 1e-9
    assert means["AdaBoost"] > means["optimal"]


@pytest.mark.parametrize(
    ("sampling", "plan"),
    [
        ("hanneke", RandomSubSamples(150, 3, 7)),
        ("partition", Partition(150, 3)),
        ("bootstrap", Bootstraps(150, 3, 7, 150)),
    ],
)
def test_boosting_distinct_points_matches_estimator_vote(sampling, plan):
    instance = theory.adversarial_instance(100, 4, 500, random_state=0)
    learner, (X, y) = theory.Adversary(instance, 0.0713, 4, 0), instance.sample(150, 0)
    model = OptimalBoostClassifier(learner, 3, sampling=sampling, gamma=0.0713, shuffle=False, random_state=7)
    assert (
        adversary.compute_majority_vote(learner, X, plan, "star")[0] == model.fit(X, y).predict(instance.points)
    ).all()


def test_voters_experiment_reads_data_file(tmp_path, data_options):
    rows = run_experiment(tmp_path, "voters --voters 3,5 --rounds 30 --repeats 2", *data_options)
    assert rows.groupby("learner").size().to_dict() == dict.fromkeys(
        ["bootstrap", "hanneke", "one AdaBoost", "partition"], 4
    )
    assert set(rows.m) == {320}
    assert rows.error.between(0.01, 0.3).all()


@pytest.mark.parametrize("sampling", ["hanneke", "bootstrap"])
def test_voters_experiment_matches_separately_fitted_models(frame, sampling):
    columns = {name: frame[name].to_numpy() for name in "abc"}
    train, test = make_numeric_table(columns, frame.label.to_numpy()).split_train_test(400, 0, 0)
    assert not set(train.columns["a"]) & set(test.columns["a"])
    settings = {"n_estimators": 5, "random_state": 0}
    models = [OptimalBoostClassifier(Stump(), k, sampling=sampling, max_samples=0.95, **settings) for k in (1, 4, 9)]
    errors = [np.mean(model.fit(train.columns, train.labels).predict(test.columns) != test.labels) for model in models]
    assert voters._measure_errors(sampling, train, test, [1, 4, 9], **settings) == errors


@pytest.mark.filterwarnings("ignore:Training excludes 1 column:optiboost.ColumnWarning")
@pytest.mark.parametrize("options", [(), ("--group", "person")])
@pytest.mark.parametrize("command", ["learning-curve --steps 2 --rows 300", "labelling --budget 150 --batch 150"])
def test_related_rows_do_not_lower_test_error(tmp_path, command, options):
    """A person's label is random, so only a split that separates a person's rows can beat an error of 0.5."""
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"person": [f"p{index}" for index in range(100)], "height": rng.normal(size=100).round(4)})
    people.assign(label=rng.choice(["no", "yes"], 100)).loc[people.index.repeat(6)].to_csv(tmp_path / "v", index=False)
    rows = run_experiment(tmp_path, command, "--repeats", 1, "--data", tmp_path / "v", "--target", "label", *options)
    assert rows.error.min() > 0.25


def test_split_preserves_declared_column_types(tmp_path):
    pd.DataFrame({"zip": [10, 20, 30] * 20, "label": list("aba") * 20}).to_csv(tmp_path / "v", index=False)
    table = read_training(tmp_path / "v", "label", types={"zip": "category"})
    for part in LabelledTable(table.columns, table.labels).split_train_test(60, 0, 0):
        assert part.columns.types["zip"].kind == "category"


def test_learning_curve_falls_and_stays_under_the_certificate(tmp_path, data_options):
    rows = run_experiment(tmp_path, "learning-curve --steps 3 --rows 100 --repeats 2", *data_options)
    means = rows.groupby(["measure", "m"]).error.mean()
    assert means["certificate"].index.tolist() == [20, 40, 80]
    assert (means["test error"] < means["certificate"]).all()
    assert means["test error", 80] < means["test error", 20]
    test_metrics = rows.groupby("m")[["log_loss", "roc_auc"]].mean()
    assert test_metrics.log_loss[80] < test_metrics.log_loss[20]
    assert test_metrics.roc_auc[80] > 0.9


@pytest.mark.parametrize("n_classes", [2, 3])
def test_metrics_agree_with_scikit_learn(n_classes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    labels = np.array(list("cab"))[np.digitize(x + rng.normal(size=300), [0, 1][: n_classes - 1])]
    train, test = make_numeric_table({"x": x}, labels).split_train_test(300, 0, 0)
    model = OptimalBoostClassifier(Stump(), 3, n_estimators=5, random_state=0).fit(train.columns, train.labels)
    probabilities = model.predict_proba(test.columns)
    scores = probabilities[:, 1] if n_classes == 2 else probabilities
    assert test.compute_test_metrics(model) == pytest.approx(
        {
            "error": 1 - model.score(test.columns, test.labels),
            "log_loss": log_loss(test.labels, probabilities),
            "roc_auc": roc_auc_score(test.labels, scores, multi_class="ovr"),
        }
    )


def test_labelling_compares_strategies_at_equal_label_counts(tmp_path, data_options):
    rows = run_experiment(tmp_path, "labelling --budget 100 --batch 40 --repeats 1", *data_options)
    assert rows.groupby("rows").labels.agg(list).to_dict() == {"chosen": [40, 80, 100], "random": [40, 80, 100]}
    queried_rows = rows[rows["rows"] == "chosen"]
    assert (queried_rows.error < queried_rows.certificate).all()
    assert queried_rows.error.iloc[-1] < 0.15


def test_sparsify_measurements_satisfy_lemma_bounds(tmp_path):
    rows = run_experiment(tmp_path, "sparsify --draws 36,1024 --samples 500 --rounds 15 --repeats 1")
    lemmas = rows[rows.statement != "compress"]
    assert lemmas.statement.nunique() == 4
    assert ((lemmas.measured > lemmas.bound) == (lemmas.statement == "Lemma C.1")).all()
    assert rows[rows.quantity == "accuracy"].measured.min() > 0.85


def test_error_bars_are_standard_errors():
    rows = [{"x": 2, "y": 1.0}, {"x": 2, "y": 3.0}, {"x": 1, "y": 5.0}, {"x": 1, "y": None}]
    assert compute_mean_curve(rows, "x", "y").tolist() == [[1, 2], [5, 2], [0, 1]]


def test_results_never_overwrite_input_file(tmp_path, data_options):
    original_bytes = data_options[1].read_bytes()
    assert "also an input" in invoke_experiment("voters --output", tmp_path, *data_options).stderr
    assert data_options[1].read_bytes() == original_bytes


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("lower-bound --sizes 10", "quarter"),
        ("adversary --voters 4", "odd"),
        ("adversary --points 64 --gamma 0.3 --no-anchor", "no weak learner"),
        ("adversary --points 16", "too few"),
        ("adversary --points 64,100000000", "limit"),
        ("capacity --gammas 0.001 --hypotheses 100000", "limit"),
        ("voters --rows 20", "at least 50"),
    ],
)
def test_invalid_sizes_are_rejected(tmp_path, command, message):
    with pytest.raises(ValueError, match=message):
        invoke_experiment(command, "--output", tmp_path)


@pytest.mark.parametrize(
    "command", ["voters --voters 3,x", "capacity --gammas 0.7", "voters --target label", "labelling --group x"]
)
def test_invalid_options_are_usage_errors(tmp_path, command):
    assert invoke_experiment(command, "--output", tmp_path).exit_code == 2
