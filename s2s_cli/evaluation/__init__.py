"""Scores translations against references."""
