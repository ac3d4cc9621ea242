"""A finite hypothesis class."""
