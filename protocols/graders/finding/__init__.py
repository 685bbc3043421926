"""Finds the answer that a reply gives, without seeing the key."""
