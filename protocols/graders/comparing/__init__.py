"""Recognises each kind of answer, and says whether two of a kind are the same."""
