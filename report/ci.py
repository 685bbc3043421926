"""TEMPORARY: delete this once cli/run.py imports these two from their own modules."""

from .junit import junit_of_failure  # noqa: F401
from .pull_request import page_of_failure  # noqa: F401
