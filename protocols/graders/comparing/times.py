"""Compares times of day, such as "14:00" and "2 pm"."""

import re

# "14:00", "2:30:00 p.m." or "2pm", but not a bare "2"
_TIME = re.compile(
    r"(?P<hour>[01]?\d|2[0-4])(?::(?P<minute>[0-5]\d)|(?= ?[ap]\.?m))(?::00)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?",
    re.IGNORECASE,
)


def is_time(text: str) -> bool:
    return bool(_TIME.fullmatch(text))


def compare(a: str, b: str) -> bool | None:
    """Say whether two texts are the same time of day. None is unsure.

    "2:00" may be either 2 am or 2 pm. If only one text is a time, then "10:20" may be a ratio.
    """
    a_time = _TIME.fullmatch(a)
    b_time = _TIME.fullmatch(b)
    if not a_time or not b_time:
        return None
    if _on_the_dial(a_time) != _on_the_dial(b_time):
        return False

    a_half = _half_of_day(a_time)
    b_half = _half_of_day(b_time)
    if a_half and b_half:
        return a_half == b_half
    if a_half or b_half:
        return None
    # Neither says which half it is in, and "0:30" may or may not be "12:30".
    return True if a_time["hour"].lstrip("0") == b_time["hour"].lstrip("0") else None


def _on_the_dial(time: re.Match[str]) -> tuple[int, int]:
    """Return the hour and the minute that a twelve-hour clock would show."""
    return int(time["hour"]) % 12, int(time["minute"] or 0)


def _half_of_day(time: re.Match[str]) -> str | None:
    """Return "a" for a time before noon, "p" for one after it, and None if it does not say."""
    if time["half"]:
        return time["half"].lower()
    return "p" if int(time["hour"]) > 12 else None
