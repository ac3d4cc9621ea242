"""Adapters for user-defined weak learners and scikit-learn classifiers."""
