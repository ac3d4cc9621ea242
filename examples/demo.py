"""Train the default model on scikit-learn's digits data set, and print its error estimate and certificate."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from optiboost import OptimalBoostClassifier

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

print(f"Training on {len(y_train):,} images of ten digits. The first run also compiles the kernels.")
model = OptimalBoostClassifier(random_state=0).fit(X_train, y_train)

low, high = model.oob_interval()
print("\nFrom the training rows alone:")
print(f"  The error is probably between {low:.1%} and {high:.1%}.")
print(f"  {model.certificate()}")

print(f"\nOn {len(y_test)} held-out images:")
print(f"  The error is {1 - model.score(X_test, y_test):.1%}.")
