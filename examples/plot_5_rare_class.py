"""
A threshold for a rare class
============================

With a rare class, precision and recall matter more than the error rate. The out-of-bag probabilities estimate both,
with no test set and no second fit.
"""

# %%
# About one row in twenty is positive.
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_classification
from sklearn.metrics import precision_recall_curve, precision_score, recall_score

from optiboost import OptimalBoostClassifier

X, y = make_classification(23_000, n_features=10, n_informative=6, weights=[0.95], random_state=0)
X_train, X_test = np.split(X, [3000])
y_train, y_test = np.split(y, [3000])
model = OptimalBoostClassifier(random_state=0).fit(X_train, y_train)

# %%
# Select the highest threshold whose out-of-bag recall is at least 85%.
probabilities = model.oob_decision_function_[:, 1]
is_oob = ~np.isnan(probabilities)
precision, recall, thresholds = precision_recall_curve(y_train[is_oob], probabilities[is_oob])
threshold = thresholds[recall[:-1] >= 0.85].max()

test_probabilities = model.predict_proba(X_test)[:, 1]
for candidate in (0.5, threshold):
    y_pred = test_probabilities >= candidate
    print(
        f"Threshold {candidate:.2f}: test recall {recall_score(y_test, y_pred):.0%}, "
        f"precision {precision_score(y_test, y_pred):.0%}"
    )

# %%
# The out-of-bag curve has only about a hundred positives, so the test recall can differ from 85% by several points.
test_precision, test_recall, _ = precision_recall_curve(y_test, test_probabilities)

figure, ax = plt.subplots(figsize=(6.5, 4), layout="constrained")
ax.plot(recall, precision, label="Out-of-bag rows")
ax.plot(test_recall, test_precision, label="20,000 new rows")
ax.axhline(y_test.mean(), color="grey", linestyle=":", label="Chance level")
ax.set(xlabel="Recall", ylabel="Precision")
ax.legend()
plt.show()
