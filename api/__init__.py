"""Everything that unswayed can do, as functions that return typed results and Polars frames. See docs/python.md."""

from ..schemas import BadInput, Incomplete, Invalid, UnswayedError
from .running import plan, run
from .serving import serve, ui
from .stored import Run, compare, open_run, open_runs, runs, verify_all
from .template import init
from .upkeep import compact, erase, prune
