"""
Boosting, round by round
========================

A stump is a single split. Boosting fits each new stump to the rows that the previous ones misclassify, and their
weighted vote can approximate a curved boundary.
"""

# %%
# The shading is the vote after 1, 10 and 200 rounds. The circled rows are misclassified.
import matplotlib.pyplot as plt
from sklearn.datasets import make_moons
from sklearn.inspection import DecisionBoundaryDisplay

from optiboost import AdaBoostStarClassifier, Stump, plots

X, y = make_moons(300, noise=0.15, random_state=0)

figure, axes = plt.subplots(1, 3, figsize=(9, 3), layout="constrained")
for n_rounds, ax in zip([1, 10, 200], axes, strict=True):
    model = AdaBoostStarClassifier(Stump(), n_estimators=n_rounds).fit(X, y)
    is_misclassified = model.predict(X) != y
    DecisionBoundaryDisplay.from_estimator(model, X, response_method="predict", eps=0.3, cmap="RdBu", alpha=0.2, ax=ax)
    ax.scatter(*X.T, c=y, cmap="RdBu", s=8)
    ax.scatter(*X[is_misclassified].T, facecolors="none", edgecolors="black", s=45)
    ax.set(title=f"Round {n_rounds}: {is_misclassified.sum()} errors", xticks=[], yticks=[])
plt.show()

# %%
# A stump's *edge* is 1 - 2 * its weighted error. Edges shrink as the weight moves to the hard rows, but boosting makes
# progress while they are positive.
#
# A row's *margin* is its true class's score minus the other's. Once the minimum margin is positive, the training error
# is zero. Later rounds keep raising it, which the generalization bound requires.
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
plots.EdgesByRoundDisplay.from_estimator(model, ax=left)
plots.MarginsByRoundDisplay.from_estimator(model, X, y, ax=right)
plt.show()
