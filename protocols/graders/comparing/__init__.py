"""Says whether two answers mean the same, with one module for each kind of answer.

Such a module has two main functions. `recognise` returns the answer that a text is, if it is one
and nothing more. `compare` returns True, False, or None where it is unsure.
"""
