"""Finds a text as a reader would recognise it: in any case, spacing, escaping and markup, as whole words."""

import html
import json
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from urllib.parse import unquote

import regex

from ..schemas import ERASED, BadInput

LONGEST = 1_000
CONTEXT_LENGTH = 30
MOST_LAYERS = 4
"""How many times over a text may be escaped, as JSON inside JSON is."""

# These scripts put no space between words. Korean does, but joins its particles to a name.
_UNSPACED = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Line_Break=Complex_Context}\p{Tibetan}ー]"
)
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--{_UNSPACED}]"
# Hebrew and Arabic join "and", "to", "in" and the like to the front of a name.
_PREFIXES = r"(?:[והבכלמש]{1,2}(?=\p{Hebrew})|[وفبكل]{1,2}(?=\p{Arabic}))?"
_WORD_START = rf"(?<=(?<!{_LETTER}_*){_PREFIXES})"
_WORD_END = rf"(?!_*{_LETTER}|'t\b)"  # "Don" is in "Don's", but not in "don't"

# Markdown, HTML and LaTeX, as in **Mary** Major, [Mary](url) Major and \textbf{Mary} Major.
_MARKUP = r"(?:\]\([^()\s]*\)|</?[a-z][a-z0-9]*(?:\s[^<>]{0,200})?/?>|\\(?:text|math|emph)[a-z]*\{|[*_~`\\\[\]{}])"
_GAP = rf"(?:[\s+>|]|(?>{_MARKUP}))"

_IS_LETTER = regex.compile(_LETTER, regex.VERSION1)
_IS_UNSPACED = regex.compile(_UNSPACED)
_ACCENT = regex.compile(r"[\u0300-\u036f]")
# Soft hyphens, joiners and direction marks; and the vowel points that Hebrew and Arabic may leave out.
_UNSEEN = regex.compile(
    r"[\p{Default_Ignorable_Code_Point}\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u0652]"
)
# Turkish has a dotless i, whose capital is the plain I.
_ALIKE = str.maketrans("‘’ʼ“”„‐‑–—−ı", "'''\"\"\"-----i")
_UNICODE_ESCAPES = regex.compile(r"(?:\\+u[0-9a-fA-F]{4})+")
_SPACE_ESCAPE = regex.compile(r"\\+[nrt]")


class _Folding(dict[int, str]):
    """A table for `str.translate` that works each character out when it is first met."""

    def __missing__(self, code: int) -> str:
        letters = unicodedata.normalize("NFD", chr(code).casefold())
        plain = _UNSEEN.sub("", _ACCENT.sub("", letters)).translate(_ALIKE)
        self[code] = unicodedata.normalize("NFC", plain)
        return self[code]


_FOLDING = _Folding()


def fold(text: str) -> str:
    """Return a text without its case and accents, and with one kind of quote and of dash."""
    return text.translate(_FOLDING)


def _accents(text: str) -> list[str]:
    marks = _ACCENT.findall(unicodedata.normalize("NFD", text))
    return [
        mark for mark in marks if mark != "\N{COMBINING DOT ABOVE}"
    ]  # that of the Turkish capital İ


def _from_json(escapes: regex.Match[str]) -> str:
    return json.loads('"' + regex.sub(r"\\+", r"\\", escapes[0]) + '"')


def unescaped(text: str) -> str:
    """Return a text with the escapes of JSON, HTML and addresses undone, in one normal form."""
    for _ in range(MOST_LAYERS):
        plain = unquote(html.unescape(text))
        if "\\u" in plain:
            plain = _UNICODE_ESCAPES.sub(_from_json, plain)
        if plain == text:
            break
        text = plain
    return unicodedata.normalize("NFKC", text.encode(errors="replace").decode())


@dataclass(frozen=True)
class Match:
    """One occurrence as it is written, with a little of what stands around it."""

    before: str
    text: str
    after: str

    def __str__(self) -> str:
        return " ".join(f"{self.before}«{self.text}»{self.after}".split())


class TextPattern:
    def __init__(self, text: str) -> None:
        self._text = unescaped(text)
        self.words = regex.sub(_MARKUP, "", fold(self._text)).split()
        length = len(" ".join(self.words))
        if not 2 <= length <= LONGEST or not any(character.isalnum() for character in text):
            raise BadInput(
                f"--matching takes 2 to {LONGEST:,} characters, with a letter or a digit among them."
            )
        self._pattern = regex.compile(_expression(self.words), regex.VERSION1)
        if self.find(ERASED):
            raise BadInput(
                f"--matching cannot be a part of {ERASED}, which is what takes its place."
            )

    def find(self, text: str) -> Match | None:
        return next(self.find_all(text), None)

    def find_all(self, text: str) -> Iterator[Match]:
        plain = unescaped(text)
        yield from self._matches(plain)
        # A backslash and an n may be a line break in JSON, or the start of a folder's name in a path.
        if "\\" in plain:
            yield from self._matches(_SPACE_ESCAPE.sub(" ", plain))

    def _matches(self, plain: str) -> Iterator[Match]:
        offsets = None
        for found in self._pattern.finditer(fold(plain)):
            # Folding changes lengths, since ß becomes ss. These lead from the folded text back to the written one.
            offsets = offsets or [
                0,
                *accumulate(len(_FOLDING[ord(character)]) for character in plain),
            ]
            start = bisect_right(offsets, found.start()) - 1
            end = bisect_left(offsets, found.end())
            if self._has_its_accents(plain[start:end]):
                before = plain[max(0, start - CONTEXT_LENGTH) : start]
                yield Match(
                    before=before, text=plain[start:end], after=plain[end : end + CONTEXT_LENGTH]
                )

    def _has_its_accents(self, written: str) -> bool:
        """Return whether the accents allow it to be the same text.

        They tell single words apart, as Peña from pena. But capitals often go without them, and
        several words that agree in every letter are the same name.
        """
        if len(self.words) > 1 or written.isupper() or self._text.isupper():
            return True
        return _accents(written) == _accents(self._text)


def _expression(words: list[str]) -> str:
    """Return the regular expression for some folded words."""
    parts = [_spelled(words[0])]
    for previous, word in pairwise(words):
        needs_no_space = _IS_UNSPACED.match(previous[-1]) or _IS_UNSPACED.match(word[0])
        parts.append(f"{_GAP}*" if needs_no_space else f"{_GAP}+")
        parts.append(_spelled(word))
    start = _WORD_START if _IS_LETTER.match(words[0][0]) else ""
    end = _WORD_END if _IS_LETTER.match(words[-1][-1]) else ""
    return start + "".join(parts) + end


def _spelled(word: str) -> str:
    parts = [regex.escape(word[0])]
    for previous, character in pairwise(word):
        if _IS_UNSPACED.match(previous) and _IS_UNSPACED.match(character):
            parts.append(f"{_GAP}*")  # 山田太郎 is also written 山田 太郎
        elif previous == '"':
            parts.append(f'"?{_MARKUP}*+')  # CSV doubles its quotes
        else:
            parts.append(f"{_MARKUP}*+")
        parts.append(regex.escape(character))
    return "".join(parts) + ('"?' if word.endswith('"') else "")
