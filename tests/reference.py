"""Slow, literal versions of the paper's algorithms, and other oracles. Nothing here imports optiboost.

Labels are ±1, and a hypothesis is a function from rows to ±1.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linprog


def generate_sub_samples(A, B=()):
    """Algorithm 1."""
    A, B = list(A), list(B)
    if len(A) <= 3:
        return [A + B]
    q = len(A) // 4
    first = len(A) - 3 * q
    A0, A1, A2, A3 = A[:first], A[first : first + q], A[first + q : first + 2 * q], A[first + 2 * q :]
    return (
        generate_sub_samples(A0, A2 + A3 + B)
        + generate_sub_samples(A0, A1 + A3 + B)
        + generate_sub_samples(A0, A1 + A2 + B)
    )


def enumerate_stumps(X):
    """Return the `make_stump` arguments of every threshold between two values, and of the constant hypotheses."""
    stumps = []
    for column in range(X.shape[1]):
        values = np.unique(X[~np.isnan(X[:, column]), column])
        for threshold in [*((values[1:] + values[:-1]) / 2), math.inf]:
            for missing_right in (False, True)[: 1 + np.isnan(X[:, column]).any()]:
                stumps += [(column, threshold, missing_right, sign) for sign in (1, -1)]
    return stumps


def make_stump(column, threshold, missing_right, sign):
    return lambda X: np.where((X[:, column] > threshold) | (np.isnan(X[:, column]) & missing_right), sign, -sign)


def evaluate_all_stumps(X):
    """Return the predictions of all stumps, as stumps × rows."""
    return np.array([make_stump(*parameters)(X) for parameters in enumerate_stumps(X)])


def make_exact_stump_learner(X, y):
    """The weak learner that tries every stump."""
    stumps, outcomes = enumerate_stumps(X), evaluate_all_stumps(X) * y
    return lambda D: make_stump(*stumps[np.argmax(outcomes @ D)])


def cap_weights(D, limits):
    """min(limits, c·D), with c found by bisection so that the sum is 1."""
    low, high = 0.0, 200.0
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if np.minimum(limits, math.exp(middle) * D).sum() < 1 else (low, middle)
    return np.minimum(limits, math.exp(high) * D)


@dataclass
class Voter:
    hypotheses: list
    weights: list
    edges: list

    def __call__(self, X):
        return sum(w * h(X) for w, h in zip(self.weights, self.hypotheses, strict=True)) / sum(self.weights)


def fit_adaboost_star(
    X, y, rounds, D=None, nu="auto", gamma=None, step="star", cap=None, learner=make_exact_stump_learner
):
    """Algorithm A.1."""
    D = np.full(len(y), 1 / len(y)) if D is None else D / D.sum()
    weak_learner, initial, f = learner(X, y), D, Voter([], [], [])
    for _ in range(rounds):
        capped_weights = D if cap is None else cap_weights(D, cap * initial)
        h = weak_learner(capped_weights)
        if (h(X) == y).all():
            return Voter([h], [1.0], [1.0])
        f.hypotheses.append(h)
        f.edges.append(capped_weights @ (y * h(X)))
        rho = 0 if step == "adaboost" else min(f.edges) / 2 if nu == "auto" else min(f.edges) - nu
        f.weights.append(math.atanh(f.edges[-1]) - math.atanh(rho))
        D = D * np.exp(-f.weights[-1] * y * h(X))
        D = D / D.sum()
        if gamma is not None and (y * f(X)).min() >= gamma / 2:
            break
    return f


def fit_optimal_learner(X, y, gamma, D):
    """Algorithm 2: its voters, and the sign of the sum of their signs."""
    voters = [fit_adaboost_star(X[C], y[C], 10**6, D[C], gamma=gamma) for C in generate_sub_samples(range(len(y)))]
    return voters, lambda X: np.sign(sum(np.sign(f(X)) for f in voters))


def solve_max_margin(outcomes):
    """Return the maximum minimum margin of any convex combination, given outcomes as hypotheses × constraints."""
    n, m = outcomes.shape
    result = linprog(
        np.append(np.zeros(n), -1),
        A_ub=np.column_stack([-outcomes.T, np.ones(m)]),
        b_ub=np.zeros(m),
        A_eq=[np.append(np.ones(n), 0)],
        b_eq=[1],
        bounds=[(0, None)] * n + [(None, None)],
    )
    return -result.fun


def compute_pair_outcomes(predicted, y, n_classes):
    """1[h = y] − 1[h = l] for each row and each incorrect class l, given predictions as hypotheses × rows."""
    pairs = [(i, other_class) for i in range(len(y)) for other_class in range(n_classes) if other_class != y[i]]
    return np.column_stack(
        [1.0 * (predicted[:, i] == y[i]) - (predicted[:, i] == other_class) for i, other_class in pairs]
    )


def predict_all_multiclass_stumps(X, n_classes):
    sides = evaluate_all_stumps(X)[::2] > 0
    return np.vstack([np.where(sides, a, b) for a in range(n_classes) for b in range(n_classes)])


def compute_star_edges(outcomes, D, rounds):
    """The edges of Algorithm A.1 with nu="auto", for an exact learner over any constraints."""
    D, edges = D / D.sum(), []
    for _ in range(rounds):
        best = outcomes[np.argmax(outcomes @ D)]
        edges.append(best @ D)
        D = D * np.exp(-(math.atanh(edges[-1]) - math.atanh(min(edges) / 2)) * best)
        D = D / D.sum()
    return edges
