"""Finds the last lines of a long reply, which nearly always hold its answer.

They are far quicker to read than the whole.
"""

import re

_WANTED_CHARACTERS = 100
"""The best tail is the shortest one that has at least this length."""
_MOST_CHARACTERS = 1000
_LEAST_SAVING = 300
"""A tail is only worth having if it leaves out this many characters."""
_MOST_CUTS_TRIED = 4
_LIST_ITEM_CHARACTERS = 60

# The end of a line that finishes a sentence or a formula: "... is 12.**" or "\]".
_FINISHED_LINE = re.compile(r"[.!?\]$}]\**[ \r]*(?=\n)")
_DELIMITERS = (("\\[", "\\]"), ("{", "}"), ("<solution>", "</solution>"), ("<answer>", "</answer>"))
# A last line such as "- Paris." or "2) Rome."
_LIST_ITEM = re.compile(r"\n\s*(?:[-*•]|\d{1,2}[.)])\s.*\Z")


def tail_of(text: str) -> str | None:
    """Return a text's last lines, or None if it is short or has no safe place to cut.

    No sentence, introduction, list or displayed formula runs across the cut.
    """

    def badness(cut: int) -> tuple[bool, int]:
        """Rank the tails that are long enough first, and then by nearness to the wanted length."""
        length = len(text) - cut
        return length < _WANTED_CHARACTERS, abs(length - _WANTED_CHARACTERS)

    earliest = max(len(text) - _MOST_CHARACTERS, _LEAST_SAVING)
    cuts = [line_end.end() for line_end in _FINISHED_LINE.finditer(text, earliest)]
    cuts.sort(key=badness)
    for cut in cuts[:_MOST_CUTS_TRIED]:
        head = text[:cut]
        if not _leaves_a_block_open(head) and not _LIST_ITEM.search(head[-_LIST_ITEM_CHARACTERS:]):
            return text[cut:]
    return None


def _leaves_a_block_open(text: str) -> bool:
    """Say whether a text opens a formula, a brace or a tag that it does not close."""
    if text.count("$$") % 2:
        return True
    for opening, closing in _DELIMITERS:
        if text.count(opening) > text.count(closing) or text.rfind(opening) > text.rfind(closing):
            return True
    return False
