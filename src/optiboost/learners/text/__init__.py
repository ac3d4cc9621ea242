"""The adapter that gives any weak learner the features of `optiboost.text`, or their principal components."""
