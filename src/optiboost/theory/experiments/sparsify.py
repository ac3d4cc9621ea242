"""Compare Appendix C's bounds with sampled frequencies, and measure the accuracy that `compress` loses."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from optiboost import theory
from optiboost.estimators.optimal import OptimalBoostClassifier
from optiboost.learners.tree.learner import Tree
from optiboost.model.compression import COMPRESSION_METHODS, iter_sizes_up_to
from optiboost.theory.experiments.labelled_table import LabelledTable
from optiboost.theory.experiments.results import Panel, Results, Row, derive_seed, iter_cases
from optiboost.theory.instances import draw_random_signs

_DEVIATION = 0.3
_SMALL_VALUE_THRESHOLD = 0.03
_NOISE_SCALE = 0.1
_N_HYPOTHESES = 32
_N_POINTS = 200


def _make_lemma_panel(statement: str, title: str, y_label: str, bound_label: str) -> Panel:
    return Panel(
        f"{statement}: {title}",
        x="t",
        y="measured",
        series="quantity",
        x_label="draws t",
        y_label=y_label,
        row_filter={"statement": statement},
        references={"bound": bound_label},
    )


def _make_compression_panel(quantity: str) -> Panel:
    return Panel(
        f"compress: {quantity}",
        x="t",
        y="measured",
        series="method",
        x_label="trees kept in each voter",
        y_label="fraction of test rows",
        row_filter={"quantity": quantity},
        references={"original": "before compression"} if quantity == "accuracy" else {},
    )


PANELS = [
    _make_lemma_panel("Lemma 1", "g is close to f", "probability", "upper bound, clipped at 1"),
    _make_lemma_panel("Lemma 2", "g is seldom near 0", "probability", "upper bound, clipped at 1"),
    _make_lemma_panel("Lemma C.1", "g has f's sign", "probability", "lower bound"),
    _make_lemma_panel("Lemma 3", "f errs little if g does", "error", "upper bound 3·L^t(f)"),
    _make_compression_panel("accuracy"),
    _make_compression_panel("disagreement"),
]


def measure_lemmas(draws: Sequence[int], samples: int, rng: np.random.Generator) -> list[Row]:
    """Measure a random voter f at its point nearest to 0, where g varies most. Labels are sign(f + noise)."""
    H = draw_random_signs(_N_HYPOTHESES, _N_POINTS, rng)
    weights = rng.dirichlet(np.ones(_N_HYPOTHESES))
    f = weights @ H
    margins = f * np.sign(f + _NOISE_SCALE * rng.standard_normal(_N_POINTS))
    x = np.abs(f).argmin()
    rows = []
    for t in draws:
        # Rounding removes floating-point error in the sum, which would hide the ties at 0.
        g = (theory.draw_sparse_voters(weights, t, samples, rng) @ H[:, x]).round(12)
        lemmas = [
            ("1", f"|f − g| ≥ {_DEVIATION}", np.abs(f[x] - g) >= _DEVIATION, theory.deviation_bound(_DEVIATION, t)),
            (
                "2",
                f"|g| ≤ {_SMALL_VALUE_THRESHOLD}",
                np.abs(g) <= _SMALL_VALUE_THRESHOLD,
                theory.small_value_bound(_SMALL_VALUE_THRESHOLD, t),
            ),
            ("C.1", "sign g = sign f", np.sign(g) == math.copysign(1, f[x]), theory.same_sign_bound(t)),
            ("3", "error of f", margins <= 0, theory.error_bound(margins, t)),
        ]
        rows += [
            {
                "statement": f"Lemma {name}",
                "quantity": event,
                "t": t,
                "measured": float(event_mask.mean()),
                "bound": min(1.0, bound),
            }
            for name, event, event_mask, bound in lemmas
        ]
    return rows


def _measure_compression(train: LabelledTable, test: LabelledTable, rounds: int, seed: int) -> list[Row]:
    model = OptimalBoostClassifier(Tree(max_depth=3), 9, n_estimators=rounds, random_state=seed, verbose=False)
    model.fit(train.columns, train.labels, groups=train.groups)
    original_accuracy = model.score(test.columns, test.labels)
    rows = []
    *sizes, max_size = iter_sizes_up_to(max(1, *(len(voter.weights) for voter in model.voters_)))
    if max_size == 1:
        raise ValueError("One small tree fits this table, so there is nothing to compress. Use a harder table.")
    for t, method in product(sizes, COMPRESSION_METHODS):
        compressed_model = model.compress(test.columns, t, method=method, random_state=seed)
        report = compressed_model.compression_
        accuracy = compressed_model.score(test.columns, test.labels)
        common_fields = {"statement": "compress", "method": method, "t": t, "hypotheses": report.hypotheses_after}
        rows.append(common_fields | {"quantity": "accuracy", "measured": accuracy, "original": original_accuracy})
        rows.append(common_fields | {"quantity": "disagreement", "measured": report.disagreement})
    return rows


def run_experiment(
    table: LabelledTable, *, draws: Sequence[int], samples: int, rounds: int, rows: int, repeats: int, seed: int
) -> Results:
    measurements = []
    for (repeat,) in iter_cases("sparsify", range(repeats)):
        case_seed = derive_seed(seed, repeat, 1)
        train, test = table.split_train_test(rows, seed, repeat)
        lemmas = measure_lemmas(draws, samples, np.random.default_rng(case_seed))
        compression = _measure_compression(train, test, rounds, case_seed)
        measurements += [row | {"repeat": repeat} for row in lemmas + compression]
    return Results(measurements, PANELS)
