"""Decides whether a run passes its gate."""
