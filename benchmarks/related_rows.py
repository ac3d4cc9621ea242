"""How often the certificate fails on related rows without `groups`, and where their detection ends.

    python -m benchmarks.related_rows [--repeats 20] [--trees] [--dask] [--families NAME ...]

Every table has a weak signal and a large effect per group, which a model can memorise. The true error is that on rows
of new groups. The families marked "edge" vary one parameter until the groups are no longer detected.
"""

import argparse
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from optiboost import ColumnWarning, OptimalBoostClassifier, RelatedRowsWarning, Tree

DELTA = 0.05
N_TEST_ROWS = 2000
# Deep trees memorise the groups, so a leak gives a false bound. They are also much faster than the default mixture.
TREE_PARAMETERS = {"estimator": Tree(14), "n_voters": 3, "n_estimators": 3, "n_jobs": 1}


class Dataset(NamedTuple):
    X: Any
    y: np.ndarray
    X_test: Any  # independent rows of the same population
    y_test: np.ndarray


type Family = Callable[[np.random.Generator], Dataset]


def draw_rows(
    rng: np.random.Generator, n_rows: int, n_columns: int = 8, offset: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Draw independent rows. `offset` makes the class True rare."""
    X = rng.normal(size=(n_rows, n_columns))
    return X, X[:, 0] + 1.5 * rng.normal(size=n_rows) > offset


def make_copies(
    rng: np.random.Generator,
    n_groups: int = 240,
    size: int = 5,
    noise: float = 0.0,
    rate: float = 1.0,
    n_columns: int = 8,
) -> Dataset:
    """Give a fraction `rate` of the rows `size` copies, each with Gaussian `noise` added."""
    X, y = draw_rows(rng, n_groups, n_columns)
    rows = rng.permutation(np.arange(n_groups).repeat(np.where(np.arange(n_groups) < rate * n_groups, size, 1)))
    X = X[rows] + noise * rng.normal(size=(len(rows), n_columns))
    return Dataset(X, y[rows], *draw_rows(rng, N_TEST_ROWS, n_columns))


def make_sparse_copies(rng: np.random.Generator, noise: float = 0.0) -> Dataset:
    """Generate five copies of sparse rows, whose first column is a record number."""
    X, y = draw_rows(rng, 240 + N_TEST_ROWS, 40)
    X[:, 1:] *= rng.random((len(X), 39)) < 0.2
    rows = np.append(rng.permutation(1200) % 240, np.arange(240, len(X)))
    X = np.column_stack([np.arange(len(rows)), X[rows] * (1 + noise * rng.normal(size=(len(rows), 40)))])
    return Dataset(sparse.csr_array(X[:1200]), y[rows[:1200]], sparse.csr_array(X[1200:]), y[rows[1200:]])


def make_oversampled(rng: np.random.Generator, is_interpolated: bool = False, decimals: int = 15) -> Dataset:
    """Append six rows for each of the rare class: copies, or SMOTE's interpolations with one of five neighbours."""
    X, y = draw_rows(rng, 800, offset=2.0)
    X_test, y_test = draw_rows(rng, N_TEST_ROWS, offset=2.0)
    rare = X[y].round(decimals)
    rows = np.tile(np.arange(len(rare)), 6)
    neighbours = KDTree(rare).query(rare, 6)[1][rows, rng.integers(1, 6, len(rows))]
    added = rare[rows] + is_interpolated * rng.random((len(rows), 1)) * (rare[neighbours] - rare[rows])
    return Dataset(np.vstack([X, added]).round(decimals), np.append(y, y[y][rows]), X_test.round(decimals), y_test)


def make_texts(rng: np.random.Generator, n_words: int = 12, edit: str = "{}", n_replaced: int = 0) -> Dataset:
    """Draw 1,200 rows from 300 texts with random labels. Half are formatted with `edit` and have words replaced."""
    probabilities = 1 / np.arange(5, 3005)
    words = rng.choice(3000, (300 + N_TEST_ROWS, n_words), p=probabilities / probabilities.sum())
    rows = np.append(rng.integers(300, size=1200), np.arange(300, len(words)))
    y, words = (rng.random(len(words)) < 0.5)[rows], words[rows]
    for row in range(0, len(words), 2):
        words[row, rng.choice(n_words, n_replaced, replace=False)] = rng.integers(3000, size=n_replaced)
    vocabulary = np.array(["".join(letters) for letters in rng.choice(list("abcdefghiklmnoprstu"), (3000, 6))])
    texts = [(edit if row % 2 == 0 else "{}").format(" ".join(text)) for row, text in enumerate(vocabulary[words])]
    return Dataset({"text": texts[:1200]}, y[:1200], {"text": texts[1200:]}, y[1200:])


def make_entities(
    rng: np.random.Generator, n_entities: int = 300, is_even: bool = True, is_sorted: bool = False, noise: float = 0.03
) -> Dataset:
    """Generate rows that share only an ID and, but for `noise`, a label. With `is_sorted`, IDs follow the label."""
    labels = rng.random(n_entities) < 0.5
    labels = np.sort(labels) if is_sorted else labels
    ids = rng.permutation(1200) % n_entities if is_even else rng.integers(n_entities, size=1200)
    ids = np.append(ids, n_entities + np.arange(N_TEST_ROWS))
    y = np.append(labels, rng.random(N_TEST_ROWS) < 0.5)[ids] ^ (rng.random(len(ids)) < noise)
    columns = {"reading": rng.normal(size=len(y)), "person": ids if is_sorted else np.char.add("P", ids.astype(str))}
    train, test = ({name: cells[rows] for name, cells in columns.items()} for rows in (slice(1200), slice(1200, None)))
    return Dataset(train, y[:1200], test, y[1200:])


def make_common_row(rng: np.random.Generator) -> Dataset:
    """A third of the rows are all zeros, with random labels. The others are easy."""
    X = rng.normal(size=(1200 + N_TEST_ROWS, 8))
    X[:, 0] += 2 * np.sign(X[:, 0])
    is_common = rng.random(len(X)) < 1 / 3
    X[is_common] = 0
    y = np.where(is_common, rng.random(len(X)) < 0.5, X[:, 0] > 0)
    return Dataset(X[:1200], y[:1200], X[1200:], y[1200:])


def make_record_numbers(rng: np.random.Generator, max_gap: int = 1) -> Dataset:
    """Number rows that are sorted by a random label, and shuffle them."""
    numbers = rng.integers(1, max_gap + 1, 600 + N_TEST_ROWS).cumsum()
    X = np.column_stack([numbers, rng.normal(size=(len(numbers), 3))])
    rows = rng.permutation(600)
    return Dataset(X[rows], rows < 300, X[600:], rng.random(N_TEST_ROWS) < 0.5)


FAMILIES: dict[str, Family] = {
    "independent": partial(make_copies, n_groups=1200, size=1),
    "copies_2_of_20%": partial(make_copies, n_groups=1000, size=2, rate=0.2),
    "copies_5": make_copies,
    "copies_20": partial(make_copies, n_groups=60, size=20),
    "noise_0.01": partial(make_copies, noise=0.01),
    "noise_0.1": partial(make_copies, noise=0.1),
    "noise_0.01_of_10%": partial(make_copies, n_groups=850, noise=0.01, rate=0.1),
    "noise_0.1_100_columns": partial(make_copies, noise=0.1, n_columns=100),
    "sites_10": partial(make_copies, n_groups=10, size=120, noise=0.05),
    "sites_20": partial(make_copies, n_groups=20, size=60, noise=0.05),
    "sparse": make_sparse_copies,
    "sparse_noise_0.01": partial(make_sparse_copies, noise=0.01),
    "oversampled": make_oversampled,
    "smote": partial(make_oversampled, is_interpolated=True),
    "smote_rounded": partial(make_oversampled, is_interpolated=True, decimals=3),
    "texts": make_texts,
    "texts_prefixed": partial(make_texts, edit="RT {} "),
    "texts_wrapped": partial(make_texts, n_words=60, edit="<p>{}</p> (c) Some Press"),
    "entities": make_entities,
    "entities_uneven": partial(make_entities, is_even=False),
    "entities_60": partial(make_entities, n_entities=60),
    "entities_sorted": partial(make_entities, is_sorted=True),
    "common_row": make_common_row,
    "record_numbers": make_record_numbers,
    "record_numbers_gaps": partial(make_record_numbers, max_gap=20),
}
EDGE_FAMILIES: dict[str, Family] = {
    **{f"edge_noise_{noise}": partial(make_copies, noise=noise) for noise in (0.15, 0.2, 0.3, 0.5)},
    "edge_noise_0.3_100_columns": partial(make_copies, noise=0.3, n_columns=100),
    "edge_noise_0.01_2_columns": partial(make_copies, noise=0.01, n_columns=2),
    "edge_copies_2_of_2%": partial(make_copies, n_groups=1200, size=2, rate=0.02),
    "edge_sites_20_noise_0.2": partial(make_copies, n_groups=20, size=60, noise=0.2),
    "edge_smote_rounded": partial(make_oversampled, is_interpolated=True, decimals=1),
    **{f"edge_texts_{count}_of_30": partial(make_texts, n_words=30, n_replaced=count) for count in (2, 4, 8)},
    "edge_entities_100_uneven": partial(make_entities, n_entities=100, is_even=False),
    "edge_record_numbers_gaps": partial(make_record_numbers, max_gap=200),
}


class Outcome(NamedTuple):
    is_reported: bool  # whether `fit` warned of related rows or record numbers
    oob_error: float
    bound: float
    true_error: float


def simulate_fit(estimator: Any, dataset: Dataset, to_collection: Callable[[Any], Any] | None = None) -> Outcome:
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = estimator.fit(dataset.X if to_collection is None else to_collection(dataset.X), dataset.y)
    is_reported = any(
        warning.category is RelatedRowsWarning or "record numbers" in str(warning.message) for warning in caught
    )
    with warnings.catch_warnings(action="ignore", category=ColumnWarning):
        true_error = 1 - model.score(dataset.X_test, dataset.y_test)
    return Outcome(is_reported, 1 - model.oob_score_, model.certificate(DELTA).bound, true_error)


def to_dask_collection(X: Any) -> Any:
    import dask.array
    import dask.dataframe
    import pandas as pd

    if isinstance(X, dict):
        return dask.dataframe.from_pandas(pd.DataFrame(X), npartitions=3)
    return dask.array.from_array(sparse.csr_matrix(X) if sparse.issparse(X) else X, chunks=(400, -1), asarray=False)


def main() -> None:
    families = FAMILIES | EDGE_FAMILIES
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--trees", action="store_true", help="fit deep trees instead of the default mixture")
    parser.add_argument("--dask", action="store_true", help="partition the rows on a local cluster")
    parser.add_argument("--families", nargs="+", choices=families, default=list(families), metavar="NAME")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        create_estimator: Callable[..., Any] = OptimalBoostClassifier
        if arguments.dask:
            from distributed import Client, LocalCluster

            from optiboost.dask import DaskOptimalBoostClassifier

            cluster = LocalCluster(
                n_workers=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            )
            client = stack.enter_context(Client(stack.enter_context(cluster)))
            create_estimator = partial(DaskOptimalBoostClassifier, sampling="partition", client=client)
        print("| Family | Reported | Out-of-bag error | Bound | True error | Bound failed |\n|---|---|---|---|---|---|")
        for name in arguments.families:
            outcomes = [
                simulate_fit(
                    create_estimator(random_state=seed, **(TREE_PARAMETERS if arguments.trees else {})),
                    families[name](np.random.default_rng(seed)),
                    to_dask_collection if arguments.dask else None,
                )
                for seed in range(arguments.repeats)
            ]
            means = " | ".join(f"{mean:.0%}" for mean in np.mean(outcomes, axis=0))
            n_failures = sum(outcome.bound < outcome.true_error for outcome in outcomes)
            print(f"| {name} | {means} | {n_failures} of {len(outcomes)} |", flush=True)


if __name__ == "__main__":
    main()
