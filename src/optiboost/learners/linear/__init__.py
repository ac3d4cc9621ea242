"""Regularised logistic regression as a weak learner."""
