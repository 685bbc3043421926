"""TEMPORARY: the old home of junit.py and pull_request.py."""

from ..runs.status import gate_of
from . import junit as _junit
from . import pull_request
from .junit import junit_of_failure  # noqa: F401
from .notices import Notice
from .pull_request import page_of_failure  # noqa: F401


def _notices(run, lines):
    gate = gate_of(run)
    return [Notice("note", "gate" if gate and x in gate.lines else "remark", x) for x in lines]


def junit(run, lines):
    return _junit.junit(run, _notices(run, lines))


def summary_page(run, lines):
    return pull_request.summary_page(run, _notices(run, lines))
