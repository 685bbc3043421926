"""Hides the libraries' warnings while we work, and then restores the program's warning filters."""

import os
import pkgutil
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import pydantic


class _SharedFilters:
    """Counts overlapping uses of `quiet_libraries`, to save and restore the filters just once.

    The filters belong to the whole process, so each call cannot keep a copy of its own.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._calls = 0
        self._saved = ExitStack()

    def enter(self) -> None:
        """Count a call in. The first one saves the filters, and hides the libraries' warnings."""
        with self._lock:
            if self._calls == 0:
                self._saved.enter_context(warnings.catch_warnings())
                if not os.environ.get("UNSWAYED_DEBUG"):
                    warnings.filterwarnings("ignore", module=_library_modules())
                hide_quoted_responses()
            self._calls += 1

    def leave(self) -> None:
        """Count a call out. The last one restores the filters."""
        with self._lock:
            self._calls -= 1
            if self._calls == 0:
                self._saved.close()


_filters = _SharedFilters()


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Hide the warnings of installed packages. The program's own, in any thread, still show.

    Once the last overlapping call has ended, the filters that libraries added as they were imported
    are removed too.
    """
    _filters.enter()
    try:
        yield
    finally:
        _filters.leave()


def hide_quoted_responses() -> None:
    """Hide Pydantic's warnings that quote a response's odd field, which may hold a secret."""
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings")


@cache
def _library_modules() -> str:
    """Return a regular expression for the modules of unswayed and of every installed package.

    Those are the packages in the folder that holds our dependencies.
    """
    site_packages = Path(pydantic.__file__).parents[1]
    names = ["unswayed"]
    for module in pkgutil.iter_modules([str(site_packages)]):
        names.append(re.escape(module.name))
    return rf"({'|'.join(names)})(\.|$)"
