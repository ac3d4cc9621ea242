"""The fitted model's data structures and their operations. This package does not import scikit-learn."""
