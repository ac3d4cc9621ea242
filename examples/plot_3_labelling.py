"""
The labelling loop
==================

`~optiboost.ActiveLearner` queries the most informative rows, and bounds the error after every batch.
This example compares it with random sampling.
"""

# %%
# The pool has 5,000 points on either side of a sine curve, and no labels. ``y_true`` simulates the annotator.
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import PercentFormatter

from optiboost import ActiveLearner, OptimalBoostClassifier

rng = np.random.default_rng(0)


def make_points(n_rows):
    points = rng.uniform(-1, 1, (n_rows, 2))
    return points, points[:, 1] > 0.5 * np.sin(6 * points[:, 0])


pool, y_true = make_points(5000)
X_test, y_test = make_points(5000)

# %%
# Each round queries 50 labels and refits. The bound is valid at any stopping point, and tightest at the budget.
y = np.full(len(pool), np.nan)
learner = ActiveLearner(budget=400).fit(pool, y)

sizes = range(50, 401, 50)
active_errors = []
random_errors = []
for n_labels in sizes:
    rows = learner.suggest(50)
    y[rows] = y_true[rows]
    learner.fit(pool, y)
    active_errors.append(1 - learner.score(X_test, y_test))

    random_model = OptimalBoostClassifier(random_state=0).fit(pool[:n_labels], y_true[:n_labels])
    random_errors.append(1 - random_model.score(X_test, y_test))

print(f"Test error: {active_errors[-1]:.1%} with queried rows, and {random_errors[-1]:.1%} with random ones.")
print(learner.certificate())

# %%
# Queries concentrate on the decision boundary. One label in five is a random validation row, and the bound comes from
# those. These labels are noise-free; active learning gains less with label noise.
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
queried_rows = np.setdiff1d(learner.training_rows_, learner.checks_)
left.scatter(*pool.T, c=np.where(y_true, "C1", "C0"), s=6, alpha=0.2, linewidths=0)
left.scatter(*pool[queried_rows].T, c="black", s=8, label="Queried rows")
left.scatter(*pool[learner.checks_].T, c="C3", marker="x", s=18, label="Validation rows")
left.set(xticks=[], yticks=[])
left.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False)

right.plot(sizes, active_errors, "k-o", label="Queried and validation rows")
right.plot(sizes, random_errors, "--s", color="grey", label="Random rows")
right.set(xlabel="Labels", ylabel="Test error", ylim=(0, None))
right.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
right.legend()
plt.show()
