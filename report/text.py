"""Keeps users' and models' text from acting as anything else in a terminal or a spreadsheet."""

import re
from typing import Any

import polars as pl

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(value: Any) -> str:
    """Text from a model or a file, without the characters that would drive a terminal."""
    return _CONTROL.sub("\ufffd", "" if value is None else str(value).replace("\r\n", "\n"))


def inert(frame: pl.DataFrame) -> pl.DataFrame:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    text = pl.col(pl.String)
    risky = text.str.contains(r"^[\t\r]|^\s*[=+\-@]") & ~text.str.contains(r"^[-+]?[\d.]+$")
    return frame.with_columns(pl.when(risky).then(text.str.replace("^", "'")).otherwise(text))
