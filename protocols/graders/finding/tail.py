"""The end of a long reply, which nearly always settles it, and is far quicker to read than the whole."""

import re

SHORT, LONG = 100, 1000
_CLOSED_LINE = re.compile(r"[.!?\]$}]\**[ \r]*(?=\n)")
_PAIRS = (("\\[", "\\]"), ("{", "}"), ("<solution>", "</solution>"), ("<answer>", "</answer>"))
_SHORT_ITEM = re.compile(r"\n\s*(?:[-*•]|\d{1,2}[.)])\s.*\Z")


def tail_of(text: str) -> str | None:
    """The last lines, from a place that no sentence, introduction, list or displayed formula runs across."""
    cuts = [found.end() for found in _CLOSED_LINE.finditer(text, max(len(text) - LONG, 3 * SHORT))]
    for cut in sorted(
        cuts, key=lambda cut: (len(text) - cut < SHORT, abs(len(text) - cut - SHORT))
    )[:4]:
        head = text[:cut]
        is_open = head.count("$$") % 2 or any(
            head.count(start) > head.count(end) or head.rfind(start) > head.rfind(end)
            for start, end in _PAIRS
        )
        if not is_open and not _SHORT_ITEM.search(head[-60:]):
            return text[cut:]
    return None
