"""Weak learners: the interfaces, the registry, and one subpackage per learner."""
