"""
Certificate versus hold-out bound
=================================

A hold-out bound needs labelled rows that the model cannot train_rows on. A certificate bounds the error of a model that
was trained on every label. This example compares the two.
"""

# %%
# 10,000 synthetic test rows estimate each model's true error. Another 3,000 serve as unlabelled rows.
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import PercentFormatter
from sklearn.datasets import make_classification

from optiboost import OptimalBoostClassifier

X, y = make_classification(16_000, n_features=20, n_informative=12, random_state=0)
X_unlabelled = X[3000:6000]
X_test = X[6000:]
y_test = y[6000:]


# %%
# One model trains on all the labels. A second trains on three quarters of them, and is tested on the rest. Each bound
# is false with probability at most 5%.
def compute_bounds_and_errors(rows):
    model = OptimalBoostClassifier(random_state=0).fit(X[rows], y[rows])
    train_rows, holdout_rows = np.split(rows, [3 * len(rows) // 4])
    holdout_model = OptimalBoostClassifier(random_state=0).fit(X[train_rows], y[train_rows])
    return {
        "Certificate from the training rows": model.certificate().bound,
        "Certificate with unlabelled rows": model.certificate(X=X_unlabelled).bound,
        "True error, all labels": 1 - model.score(X_test, y_test),
        "Bound from a hold-out": holdout_model.certificate(X=X[holdout_rows], y=y[holdout_rows]).bound,
        "True error, with a hold-out": 1 - holdout_model.score(X_test, y_test),
    }


# %%
# A small hold-out has high variance, so the results are averaged over three disjoint labelled sets.
sizes = [250, 500, 1000]
means = {}
for n_labels in sizes:
    results = [compute_bounds_and_errors(start + np.arange(n_labels)) for start in (0, 1000, 2000)]
    for name in results[0]:
        means.setdefault(name, []).append(np.mean([result[name] for result in results]))

for name, values in means.items():
    print(f"{name:36}", *(f"{value:6.1%}" for value in values))

# %%
# The blue lines show the model trained on every label, and the orange lines the one with a quarter held out. The
# hold-out gives the tighter bound, but its model makes more errors. Unlabelled rows narrow the gap between the bounds.
figure, ax = plt.subplots(figsize=(7, 4.2), layout="constrained")
for (name, values), style in zip(means.items(), ["C0:o", "C0--o", "C0-o", "C1--s", "C1-s"], strict=True):
    ax.plot(sizes, values, style, label=name)
ax.set(xlabel="Labels", ylabel="Error", xticks=sizes, ylim=(0, None))
ax.yaxis.set_major_formatter(PercentFormatter(1))
ax.legend()
plt.show()
