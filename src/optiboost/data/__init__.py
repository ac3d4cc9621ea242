"""Encoding of input containers as numeric tables, and of labels as class indices."""
