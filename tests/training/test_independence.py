"""No voter group depends on its out-of-bag block. Every certificate relies on this."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier
from synthetic import make_dataset, make_random_weights

from optiboost import Linear, OptimalBoostClassifier, RandomFeatures, Stump, Tree

WORDS = np.array([start + end for start in ("re", "blu", "sma", "wor") for end in ("d", "nt", "ll", "sh")])


def make_raw_table(seed, n_rows=160):
    X, y = make_dataset(n_rows, 3, 3, seed, missing=0.1)
    rng = np.random.default_rng(seed)
    categories = [f"{'ab'[seed % 2 * (code % 2)]}{code}" for code in 20 * y + rng.integers(30, size=n_rows)]
    texts = [" ".join(WORDS[(rng.integers(8, size=5) + 4 * label) % 16]) + f" w{seed}" for label in y]
    columns = {"a": X[:, 0], "b": X[:, 1] * (1 + seed), "c": X[:, 2]}
    return columns | {"level": np.array(categories, object), "note": np.array(texts, object)}, y


def compute_voter_group_scores(model, X_test):
    """Return, per voter group, its voters' scores and the scores that decide its votes."""
    voters = model._model.ensemble.voters
    scores = voters.compute_scores(model._encode_input(X_test))
    vote_scores = voters.rule.compute_vote_scores(scores, voters.voter_groups)
    vote_groups = voters.rule.get_groups_by_vote(voters.voter_groups)
    voter_groups = range(vote_groups.max() + 1)
    return [
        np.vstack([scores[voters.voter_groups == voter_group], vote_scores[vote_groups == voter_group]])
        for voter_group in voter_groups
    ]


def compare_scores(before, after):
    return [
        np.allclose(scores_before, scores_after, rtol=0, atol=1e-9)
        for scores_before, scores_after in zip(before, after, strict=True)
    ]


LEARNERS = [
    Stump(8),
    Tree(4, max_bins=8, max_features=0.5, min_samples_leaf=0.03),
    [Tree(6, splitter="random"), RandomFeatures(16), Linear()],
    DecisionTreeClassifier(max_depth=3, splitter="random"),
    None,
]


@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
@pytest.mark.parametrize(("sampling", "n_voters"), [("hanneke", 9), ("partition", 4)])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_replacing_oob_block_leaves_voter_group_unchanged(learner, sampling, n_voters, class_weight):
    (X, y), (other_X, other_y), (X_test, _) = make_raw_table(0), make_raw_table(1), make_raw_table(2)
    weights = make_random_weights(160)
    model = OptimalBoostClassifier(learner, n_voters, sampling=sampling, n_estimators=2, shuffle=False, random_state=0)
    model.set_params(class_weight=class_weight, text_features=["note"], categorical_features=["level"])
    before = compute_voter_group_scores(model.fit(X, y, weights, np.arange(160)), X_test)
    oob_mask = np.arange(160) // 40 == 1  # the first voter group's out-of-bag block, under both samplings
    X_modified = {name: np.where(oob_mask, other_X[name], X[name]) for name in X}
    model.fit(X_modified, np.where(oob_mask, other_y // 2, y), np.where(oob_mask, 50, weights), np.arange(160))
    is_unchanged = compare_scores(before, compute_voter_group_scores(model, X_test))
    assert is_unchanged[0]
    assert not is_unchanged[1]


def test_oob_group_sizes_leave_voter_group_unchanged():
    X, y = make_dataset(4000)
    sizes = np.full(40, 5)
    larger_sizes = np.where(
        np.arange(40) // 10 == 1, 350, sizes
    )  # If counted, they would select the large-table default.
    scores_by_fit = []
    for counts in (sizes, larger_sizes):
        n_extra_rows = counts.sum() - 200
        rows = np.r_[:100, 200 : 200 + n_extra_rows, 100:200]
        model = OptimalBoostClassifier(shuffle=False, random_state=0)
        scores_by_fit.append(
            compute_voter_group_scores(model.fit(X[rows], y[rows], groups=np.arange(40).repeat(counts)), X[:99])
        )
    assert compare_scores(*scores_by_fit) == [True, False, False]
