"""
A raw table
===========

This table has prices with a currency symbol, dates as strings, a category in inconsistent case, and missing values.
The default model needs no preprocessing for it.
"""

# %%
# Churn is likely for customers who rarely log in, or who pay a high price for the basic plan. The region and the
# joining date have no effect.
import matplotlib.pyplot as plt
import numpy as np

from optiboost import OptimalBoostClassifier, plots

rng = np.random.default_rng(0)


def make_customers(n_rows):
    plan = rng.choice(["basic", "plus", "team"], n_rows)
    price = rng.uniform(5, 60, n_rows)
    logins = rng.poisson(rng.uniform(1, 20, n_rows))
    joined = np.datetime64("2023-01-01") + rng.integers(700, size=n_rows)
    risk = 0.5 * (7 - logins) + 4 * ((plan == "basic") & (price > 30)) + rng.logistic(size=n_rows)
    table = {
        "plan": np.where(rng.random(n_rows) < 0.1, np.char.upper(plan), plan),
        "price": [f"${amount:.2f}" for amount in price],
        "logins": np.where(rng.random(n_rows) < 0.05, "?", logins.astype(str)),
        "joined": joined.astype(str),
        "region": rng.choice(["north", "south", "east", "west"], n_rows),
    }
    return table, np.where(risk > 0, "left", "stayed")


X_train, y_train = make_customers(1000)
X_test, y_test = make_customers(2000)
for name, column in X_train.items():
    print(f"{name:8}", *column[:5])

# %%
# The schema shows each column's inferred type. A ``ColumnWarning`` reports that ``BASIC`` and ``basic`` were merged.
model = OptimalBoostClassifier(random_state=0).fit(X_train, y_train)
print(model.schema_)
print(f"\nTest error: {1 - model.score(X_test, y_test):.1%}")

# %%
# The three informative columns rank first (left). Points near the diagonal indicate calibrated probabilities (right).
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
plots.ImportanceDisplay.from_estimator(model, ax=left)
plots.CalibrationDisplay.from_estimator(model, X_test, y_test, pos_label="left", ax=right)
plt.show()
