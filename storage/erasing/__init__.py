"""The parts of an erasure that find a text and take it out of stored files.

`text_pattern.py` says what counts as the same text, and `authorship.py` whose words are searched.
`search.py` looks through a lake. `tombstones.py`, `scrubbing.py` and `copies.py` then remove the
text from the reply cache, from a run's files and from UNSWAYED_HOME. `operations/erasing.py` drives
them all.
"""
