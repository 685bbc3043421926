"""A run's identity, its stages, whether they are up to date, its status, and how it is written."""
