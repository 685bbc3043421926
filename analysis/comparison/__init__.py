"""Compares models and runs: paired differences, rankings, cures, and what else changed."""
