"""Which character parts the cells of a text file."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .table import Line, find_header

SEPARATORS = "\t,;|"
"""Of two that fit equally the earlier wins, since a tab is seldom part of a sentence."""
NO_SEPARATOR = "\x1f"
"""For a single column of sentences, in which a comma is only a comma."""


class Fit(NamedTuple):
    """How well a separator explains a file's first lines. The greatest wins."""

    parts: int
    """How many parts, such as question and answer, its header names."""
    makes_columns: bool
    sound_lines: int
    """The lines that it splits, into no more cells than the header has, and not inside quotes."""
    full_lines: int
    """The lines with as many cells as the header."""


def choose_separator(
    heads: Mapping[str, Sequence[Line]], mapped: Mapping[str, str], header: Sequence[str] | None
) -> str:
    """Return the separator that fits best. `heads` holds the first lines as each one splits them."""
    fits = {separator: _fit(head, mapped, header) for separator, head in heads.items()}
    best = max(fits, key=fits.__getitem__)
    return best if fits[best].makes_columns else NO_SEPARATOR


def _fit(head: Sequence[Line], mapped: Mapping[str, str], header: Sequence[str] | None) -> Fit:
    if not head:
        return Fit(parts=0, makes_columns=False, sound_lines=0, full_lines=0)
    position = parts = 0
    if not header:
        position, parts = find_header(head, mapped)
    width = len(header or head[position][1])

    lines = [cells for _, cells in head[position:] if any(cells)]
    split_lines = [cells for cells in lines if len(cells) > 1]
    makes_columns = width > 1
    if not parts and not header:
        # Otherwise the one sentence with a comma in it would pass for a header.
        is_last_line = position > 0 and len(lines) == 1
        makes_columns = 2 * len(split_lines) > len(lines) and not is_last_line

    sound_lines = 0
    for cells in split_lines:
        is_cut_inside_quotes = any(cell.count('"') % 2 for cell in cells)
        if len(cells) <= width and not is_cut_inside_quotes:
            sound_lines += 1
    full_lines = sum(len(cells) == width for cells in lines)
    return Fit(
        parts=parts, makes_columns=makes_columns, sound_lines=sound_lines, full_lines=full_lines
    )
