"""Everything that unswayed can do, as functions that return typed results and Polars frames. See docs/python.md."""

import warnings as _warnings

with _warnings.catch_warnings():  # NumPy adds filters of its own as it is imported
    from ..datasets.inference.sweep_template import init
    from ..schemas import BadInput, Incomplete, Invalid, UnswayedError
    from .running import plan, run
    from .serving import serve, ui
    from .stored import Run, compare, open_run, open_runs, runs, verify_all
    from .upkeep import compact, erase, prune
