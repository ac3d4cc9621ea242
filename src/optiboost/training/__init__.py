"""Algorithm 2: boosting each voter on its sub-sample, and evaluating the voters on out-of-bag rows."""
