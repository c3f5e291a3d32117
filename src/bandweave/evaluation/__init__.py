"""Metrics and comparisons of methods."""
