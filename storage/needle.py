"""Finds a text however the lake holds it: in any case and spacing, and escaped for JSON, HTML or an address."""

import html
import io
import json
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize
from urllib.parse import quote

import polars as pl

from ..schemas import ERASED, BadInput

LONGEST = 1_000
_SPACE = r"(?:\s|\+|%(?:20|09|0a|0d)|\\+(?:[nrt]|u00a0|u20(?:0[0-9a]|2[89f])|u3000))+"
_ALIKE = ("'‘’", '"“”', "-‐‑–—")


def _literal(text: str) -> str:
    return "".join(rf"\x{{{ord(character):x}}}" for character in text)


def _character(character: str) -> str:
    """JSON inside JSON doubles its backslashes."""
    if character.isascii() and character.isalnum():
        return character
    escaped = json.dumps(character)[1:-1].split("\\")
    forms = {
        _literal(form) for form in (character, html.escape(character), f"&#{ord(character)};", quote(character, ""))
    }
    forms |= {r"\\+".join(map(_literal, escaped)), rf"\\+u{ord(character):04x}", rf"\\+{_literal(character)}"}
    return f"(?:{'|'.join(sorted(forms))})"


def _spellings(character: str) -> str:
    alike = next((group for group in _ALIKE if character in group), [character, character.lower(), character.upper()])
    forms = {"".join(map(_character, normalize(form, one))) for one in alike for form in ("NFC", "NFD")}
    return character if character.isascii() and character.isalnum() else f"(?:{'|'.join(sorted(forms))})"


@dataclass(frozen=True)
class Needle:
    pattern: str = field(repr=False)

    @classmethod
    def of(cls, text: str) -> "Needle":
        words = normalize("NFC", text.encode(errors="replace").decode()).split()
        if not 2 <= len(" ".join(words)) <= LONGEST or not any(character.isalnum() for character in text):
            raise BadInput(f"--matching takes 2 to {LONGEST:,} characters, with a letter or a digit among them.")
        needle = cls("(?i)" + _SPACE.join("".join(map(_spellings, word)) for word in words))
        if needle.is_in(ERASED):
            raise BadInput(f"--matching cannot be a part of {ERASED}, which is what takes its place.")
        return needle

    def within(self, rows: pl.DataFrame, *columns: str) -> pl.Series:
        """For each row, whether any of these columns holds it."""
        found = (pl.col(name).str.contains(self.pattern).fill_null(False) for name in columns if name in rows.columns)
        return rows.with_columns(found=pl.any_horizontal(False, *found))["found"]

    def is_in(self, value: Any) -> bool:
        """A text, bytes of text, or the texts in a list or a dictionary."""
        return pl.Series(_texts(value), dtype=pl.String).str.contains(self.pattern).any()

    def may_be_in(self, data: bytes) -> bool:
        """Parquet that cannot be read may hold it."""
        try:
            return self.is_in(pl.read_parquet(io.BytesIO(data)).write_ndjson() if data.startswith(b"PAR1") else data)
        except pl.exceptions.PolarsError:
            return True

    def without(self, texts: pl.Expr) -> pl.Expr:
        return texts.str.replace_all(self.pattern, ERASED)


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [text for part in (value.values() if isinstance(value, dict) else value) for text in _texts(part)]
    if isinstance(value, bytes):
        return [value.decode(errors="replace")]
    return [value.encode(errors="replace").decode()] if isinstance(value, str) else []
