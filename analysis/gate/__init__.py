"""Decides whether a run passes its gate. Start at `evaluation.py`; `report/gate.py` words it."""
