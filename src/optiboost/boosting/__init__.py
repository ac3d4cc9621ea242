"""Algorithm A.1: the boosting loop, its step rules, and its weight distributions."""
