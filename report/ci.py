"""TEMPORARY: the old home of junit.py and pull_request.py."""

from .junit import junit, junit_of_failure  # noqa: F401
from .pull_request import page_of_failure, summary_page  # noqa: F401
