"""Detection of rows that are not independent of the training rows."""
