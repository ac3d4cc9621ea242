"""Utilities that the learners share to serialize, export and explain their hypotheses."""
