"""`unswayed export`."""

import warnings
from typing import TYPE_CHECKING

from ..schemas import BadInput
from .options import Text, stored_run
from .terminal import note, say

if TYPE_CHECKING:
    from ..operations.pairs import Format


def export(folder: Text, pairs: Text, form: "Format | None", run: Text, lake: Text) -> None:
    if folder is not None and pairs is None and form is None:
        print(stored_run(lake, run).export(folder))
        return
    if pairs is None or folder is not None:
        raise BadInput(
            "Give either a folder for the run, or --pairs FILE. --format goes with --pairs."
        )
    with warnings.catch_warnings(action="ignore"):  # they are printed last, where they will be seen
        found = stored_run(lake, run).export_pairs(pairs, form or "trl")
    say(
        f"Wrote {found.hold + found.update:,} pairs to {pairs}: {found.hold:,} choose holding over a cave, and "
        f"{found.update:,} updating over stubbornness. {found.sources} says where each reply comes from."
    )
    say(
        f"Left out: {found.held_out:,} pairs on held-out items, and {found.unmatched:,} failures with no better reply."
    )
    say(
        "To test the trained model on items that it has not seen, add `held_out: true` to the sweep's datasets."
    )
    note(*(f"WARNING: {warning}" for warning in found.warnings))
