"""
Weak learners, and their mixture
================================

Each weak learner suits a different kind of decision boundary. The default model boosts several, and fits their
mixture weights to the data.
"""

# %%
# Each model trains on 200 rows, and each panel gives its error on 5,000 others.
import matplotlib.pyplot as plt
import numpy as np
from sklearn.inspection import DecisionBoundaryDisplay

from optiboost import Linear, OptimalBoostClassifier, RandomFeatures, Tree

X = np.random.default_rng(0).uniform(-1, 1, (5200, 2))
x1, x2 = X.T
problems = {
    "A straight line": x1 + x2 > 0,
    "A sharp rule": (np.abs(x1) < 0.6) & (x2 > -0.4),
    "A smooth curve": x2 > 0.6 * np.sin(4 * x1),
}
models = {
    "Linear": OptimalBoostClassifier(Linear(), n_voters=9, n_estimators=1, random_state=0),
    "Tree": OptimalBoostClassifier(Tree(), n_voters=9, random_state=0),
    "RandomFeatures": OptimalBoostClassifier(RandomFeatures(), n_voters=9, n_estimators=1, random_state=0),
    "The default": OptimalBoostClassifier(random_state=0),
}

figure, axes = plt.subplots(len(problems), len(models), figsize=(9, 7), layout="constrained")
for (problem, y), row_of_axes in zip(problems.items(), axes, strict=True):
    for (name, model), ax in zip(models.items(), row_of_axes, strict=True):
        model.fit(X[:200], y[:200])
        error = 1 - model.score(X[200:], y[200:])
        DecisionBoundaryDisplay.from_estimator(
            model, X, response_method="predict_proba", eps=0, cmap="RdBu", vmin=0, vmax=1, alpha=0.5, ax=ax
        )
        ax.scatter(*X[:200].T, c=y[:200], cmap="RdBu", s=6)
        ax.set(title=f"{name}: {error:.1%}", xticks=[], yticks=[])
    row_of_axes[0].set_ylabel(problem, fontsize="large")
plt.show()
