"""Pool-based active learning, with an error bound that supports early stopping."""
