"""Numeric features of text: character n-grams and pretrained embeddings."""
