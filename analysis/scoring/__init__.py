"""Computes metrics and their intervals from readings, and traces a metric back to its items."""
