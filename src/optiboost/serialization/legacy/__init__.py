"""Readers of the data that older releases stored: model files, pickles and their metadata."""
