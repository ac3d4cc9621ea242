"""Stumps and trees."""
