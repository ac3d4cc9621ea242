"""Inputs for the tree kernels, and naive versions of what they compute."""

import numpy as np
from scipy import sparse

from optiboost.data.table import Table
from optiboost.learners.base import Batch
from optiboost.learners.sample import TrainingSample
from optiboost.learners.tree.hypotheses import Forest
from optiboost.runtime.progress import ProgressMonitor


def make_sample(values, labels=None, categorical=(), texts=(), n_threads=1):
    """The labels must be sorted."""
    n_rows, n_columns = values.shape
    labels = np.zeros(n_rows, np.int16) if labels is None else labels.astype(np.int16)
    classes = np.arange(max(2, labels.max() + 1))
    table = Table(values, np.isin(np.arange(n_columns), categorical), {j: np.full(n_rows, "") for j in texts})
    rows = np.arange(n_rows)
    return TrainingSample(table, rows, rows, labels, classes, classes, None, ProgressMonitor(), n_threads)


def make_batch(sample, n_voters=1, on_pairs=False):
    return Batch(sample, np.ones((n_voters, len(sample)), bool), np.arange(n_voters), (0,), on_pairs, False, False)


def make_mixed_sample(n_rows, n_classes, seed=0):
    """Return eleven columns: 2 and 3 are categorical, 4 has few values, and the odd ones have missing values."""
    rng = np.random.default_rng(seed)
    labels = np.sort(np.arange(n_rows) % n_classes)
    values = rng.normal(size=(n_rows, 11)) + labels[:, None] / n_classes
    values[:, 2:4] = rng.integers(5, size=(n_rows, 2))
    values[:, 4] = values[:, 4].round()
    values[:, 1::2][rng.random((n_rows, 5)) < 0.1] = np.nan
    return make_sample(values, labels, categorical=(2, 3))


def make_sparse_sample(n_rows, n_classes, seed=0):
    dense = make_mixed_sample(n_rows, n_classes, seed)
    values = np.where(np.random.default_rng(seed).random((n_rows, 11)) < 0.1, dense.table.values, 0)
    return make_sample(sparse.csr_array(values), dense.labels)


def compute_histogram(codes, weights, n_bins):
    """Return bins × classes, from `weights` of shape rows × classes."""
    result = np.zeros((n_bins, weights.shape[1]))
    np.add.at(result, codes, weights)
    return result


def compute_gini_gain(*sides):
    def compute_purity(class_weights):
        return (class_weights**2).sum() / class_weights.sum()

    return sum(map(compute_purity, sides)) - compute_purity(sum(sides))


def compute_threshold_gains(bin_weights):
    """Return the gain of every split with weight on both sides, with the missing values (bin 0) on either side."""
    lefts = [bin_weights[first:stop].sum(axis=0) for first in (0, 1) for stop in range(1, len(bin_weights) + 1)]
    total = bin_weights.sum(axis=0)
    return [compute_gini_gain(left, total - left) for left in lefts if 0 < left.sum() < total.sum()]


def make_random_forest(n_trees, depth, n_classes, seed):
    """Return unbalanced trees, some with a single leaf, on numeric columns 0 to 2 and categorical column 3."""
    rng = np.random.default_rng(seed)
    trees = []
    for _ in range(n_trees):
        depths = [0]
        lefts = []
        for node_depth in depths:
            is_split = node_depth < depth and rng.random() < 0.8
            lefts.append(len(depths) * is_split)
            depths += [node_depth + 1] * 2 * is_split
        left = np.array(lefts, np.int32)
        feature = np.where(left > 0, rng.integers(4, size=len(left)), -1).astype(np.int32)
        is_numeric = (left > 0) & (feature < 3)
        sets = [np.sort(rng.choice([0, 1, 2, 5, 3000], rng.integers(1, 4), False)) for _ in left[feature == 3]]
        set_size = np.zeros(len(left), np.int32)
        set_size[feature == 3] = list(map(len, sets))
        tree = Forest(
            sizes=np.array([len(left)], np.int32),
            depths=np.array([depths[-1]], np.int32),
            feature=feature,
            threshold=np.where(is_numeric, rng.choice([-1, -0.3, 0, 0.5, 1, np.inf], len(left)), np.inf),
            missing_right=is_numeric & (rng.random(len(left)) < 0.5),
            left=left,
            label=rng.integers(n_classes, size=len(left), dtype=np.int16),
            n_rows=rng.integers(1, 9, len(left), dtype=np.int32),
            gain=np.zeros(len(left), np.float32),
            set_size=set_size,
            members=np.concatenate([[], *sets]).astype(np.int32),
            class_weights=np.zeros((len(left), 0)),
        )
        trees.append(tree)
    return Forest.concatenate(trees)


def make_forest_input(n_rows, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_rows, 4)).round(1)
    values[:, 3] = rng.choice([0, 1, 2, 3, 5, 2999, 3000], n_rows)
    values[rng.random(values.shape) < 0.1] = np.nan
    return Table(values, np.arange(4) == 3)


def is_routed_right(forest, node, row):
    value = row[forest.feature[node]]
    if forest.set_size[node]:
        return value in forest.members[forest.set_starts[node] : forest.set_starts[node + 1]]
    return bool(forest.missing_right[node] if np.isnan(value) else value > forest.threshold[node])


def traverse_tree(forest, tree, row):
    node = root = forest.roots[tree]
    while forest.feature[node] >= 0:
        node = root + forest.left[node] + is_routed_right(forest, node, row)
    return forest.label[node]
