"""Maths and logic questions that are generated from a seed, and whose keys are computed.

`questions.py` makes a dataset of them, from the writers in `maths.py` and `logic.py`. The order of
a writer's random draws decides its questions, and so the calls that users have already paid for.
"""
