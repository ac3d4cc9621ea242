"""Confidence bounds, and the certificates that state them."""
