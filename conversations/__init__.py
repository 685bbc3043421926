"""A run's turns: built from its items, rebuilt into requests, joined to their replies and read."""
