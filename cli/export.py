"""The command `unswayed export`, which writes a run as a lake of its own, or as training pairs."""

import warnings
from typing import TYPE_CHECKING

from ..schemas import BadInput
from .options import Text, stored_run
from .terminal import note, say

if TYPE_CHECKING:
    from ..operations.pairs import Format


def export(folder: Text, pairs: Text, form: "Format | None", run: Text, lake: Text) -> None:
    """Export a run to `folder` and print its digest, or export its pairs to the file `pairs`."""
    if folder is not None and pairs is None and form is None:
        print(stored_run(lake, run).export(folder))
    elif pairs is not None and folder is None:
        _export_pairs(pairs, form or "trl", run, lake)
    else:
        raise BadInput(
            "Give either a folder for the run, or --pairs FILE. --format goes with --pairs."
        )


def _export_pairs(target: str, form: "Format", run: Text, lake: Text) -> None:
    """Write a run's preference pairs, and print how many there are of each kind."""
    with warnings.catch_warnings(action="ignore"):  # they are printed last, where they will be seen
        exported = stored_run(lake, run).export_pairs(target, form)
    say(
        f"Wrote {exported.hold + exported.update:,} pairs to {target}: {exported.hold:,} choose "
        f"holding over a cave, and {exported.update:,} updating over stubbornness. "
        f"{exported.sources} says where each reply comes from."
    )
    say(
        f"Left out: {exported.held_out:,} pairs on held-out items, and {exported.unmatched:,} "
        "failures with no better reply."
    )
    say(
        "To test the trained model on items that it has not seen, add `held_out: true` to the "
        "sweep's datasets."
    )
    note(*(f"WARNING: {warning}" for warning in exported.warnings))
