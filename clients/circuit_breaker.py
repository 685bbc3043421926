"""Whether failures belong to their prompts or to the whole model. What else succeeds decides, not an error's words."""

from collections import defaultdict
from collections.abc import Hashable

from .base import CallFailed

SEVERAL = 5


class Evidence:
    """The items that have failed since the model last answered."""

    def __init__(self) -> None:
        self._failed: defaultdict[str, set[Hashable]] = defaultdict(set)
        self._enough = SEVERAL
        self.against_model: str | None = None
        """The cause, once several have failed alike. An answer to a call that is still in flight withdraws it."""

    def answered(self) -> None:
        if self._failed:
            # A model that does answer after so many failures must show a longer run of them to be taken for broken.
            self._enough = max(self._enough, SEVERAL + 2 * max(map(len, self._failed.values())))
            self._failed.clear()
            self.against_model = None

    def failed(self, item: Hashable, failure: CallFailed) -> None:
        (alike := self._failed[failure.kind]).add(item)
        if len(alike) >= self._enough:
            self.against_model = f"{len(alike)} items in a row failed alike ({failure.cause}). {failure.advice}".strip()
