"""What prune, erase and compact show before they change anything."""

from typing import NamedTuple


class Listing(NamedTuple):
    """The work that an upkeep command would do, in lines for a person."""

    work: list[str]
    """Empty where there is nothing to do."""
    notes: list[str]
    """What it would leave, and why."""
