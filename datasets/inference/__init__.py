"""Guesses the settings of a file that has none yet, for `init`."""
