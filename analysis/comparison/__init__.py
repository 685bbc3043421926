"""Compares models and runs: paired differences, rankings, and what else changed between two runs."""
