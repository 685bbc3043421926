"""Tells whether failures are the fault of their prompts, or of the whole model.

It goes by whether other calls succeed meanwhile, and never by the words of an error.
"""

from collections import defaultdict
from collections.abc import Hashable

from .base import CallFailed, FailureKind

FAILED_ITEMS_TO_TRIP = 5
"""How many items must fail in a row before the model is blamed, and not the items."""


class CircuitBreaker:
    """Trips when several items in a row have failed in the same way, with no answer in between."""

    def __init__(self) -> None:
        self.cause: str | None = None
        """Why it has tripped, if it has. An answer to a call that was still in flight resets it."""
        self._failed_items: defaultdict[FailureKind, set[Hashable]] = defaultdict(set)
        self._threshold = FAILED_ITEMS_TO_TRIP

    def record_failure(self, item: Hashable, failure: CallFailed) -> None:
        """Count an item as failed, and trip the breaker if enough have failed in the same way.

        An item counts once, however many of its prompts fail.
        """
        failed_alike = self._failed_items[failure.kind]
        failed_alike.add(item)
        if len(failed_alike) >= self._threshold:
            cause = f"{len(failed_alike)} items in a row failed alike ({failure.cause})."
            self.cause = f"{cause} {failure.advice}".strip()

    def record_success(self) -> None:
        """Reset the breaker after an answer, and require a longer streak if items had failed."""
        if not self._failed_items:
            return
        # This model does answer after so many failures, so only a longer streak shows it broken.
        streak = max(len(items) for items in self._failed_items.values())
        self._threshold = max(self._threshold, FAILED_ITEMS_TO_TRIP + 2 * streak)
        self._failed_items.clear()
        self.cause = None
