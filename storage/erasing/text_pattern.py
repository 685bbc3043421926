"""Finds a text as a reader would recognise it: as whole words, in any case, spacing or markup.

Both the wanted text and the searched one are first unescaped, and then "folded": stripped of case
and accents. The wanted words become a regular expression that allows markup between their letters.
"""

import html
import json
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from urllib.parse import unquote

import regex

from ...schemas import ERASED, BadInput

LONGEST_TEXT = 1_000
CONTEXT_LENGTH = 30
"""How many characters a match keeps of what stands on each side of it."""
MOST_LAYERS = 4
"""How many times over a text may be escaped, as JSON inside JSON is."""

# These scripts put no space between words. Korean does, but joins its particles to a name.
_UNSPACED = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Line_Break=Complex_Context}\p{Tibetan}ー]"
)
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--{_UNSPACED}]"
"""A letter, digit or mark of a script that does put spaces between words."""
# Hebrew and Arabic join "and", "to", "in" and the like to the front of a name.
_HEBREW_PREFIX = r"[והבכלמש]{1,2}(?=\p{Hebrew})"
_ARABIC_PREFIX = r"[وفبكل]{1,2}(?=\p{Arabic})"
_WORD_START = rf"(?<=(?<!{_LETTER}_*)(?:{_HEBREW_PREFIX}|{_ARABIC_PREFIX})?)"
_WORD_END = rf"(?!_*{_LETTER}|'t\b)"  # "Don" is in "Don's", but not in "don't"

_LINK_TARGET = r"\]\([^()\s]*\)"  # the ](url) of [Mary](url) Major
_HTML_TAG = r"</?[a-z][a-z0-9]*(?:\s[^<>]{0,200})?/?>"  # Mary<br/>Major
_LATEX_STYLE = r"\\(?:text|math|emph)[a-z]*\{"  # \textbf{Mary} Major
_MARKUP_CHARACTER = r"[*_~`\\\[\]{}]"  # **Mary** Major
_MARKUP = rf"(?:{_LINK_TARGET}|{_HTML_TAG}|{_LATEX_STYLE}|{_MARKUP_CHARACTER})"
_GAP = rf"(?:[\s+>|]|(?>{_MARKUP}))"
"""What may stand between two words: space, a URL's +, a quote's >, a table's |, or markup."""

_IS_LETTER = regex.compile(_LETTER, regex.VERSION1)
_IS_UNSPACED = regex.compile(_UNSPACED)
_ACCENT = regex.compile(r"[\u0300-\u036f]")
_DOT_OF_TURKISH_CAPITAL_I = "\N{COMBINING DOT ABOVE}"
_IGNORED = regex.compile(
    r"[\p{Default_Ignorable_Code_Point}\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u0652]"
)
"""Soft hyphens, joiners and direction marks; and the vowel points of Hebrew and Arabic."""
_LOOKALIKES = str.maketrans("‘’ʼ“”„‐‑–—−ı", "'''\"\"\"-----i")
"""Quotes and dashes; and the Turkish dotless i, whose capital is the plain I."""
_UNICODE_ESCAPES = regex.compile(r"(?:\\+u[0-9a-fA-F]{4})+")
_SPACE_ESCAPE = regex.compile(r"\\+[nrt]")


@dataclass(frozen=True)
class Match:
    """One occurrence of a text as it is written, with a little of what stands around it."""

    before: str
    text: str
    after: str

    def __str__(self) -> str:
        return " ".join(f"{self.before}«{self.text}»{self.after}".split())


class TextPattern:
    """A text to look for, as `lake erase --matching` gives it."""

    def __init__(self, text: str) -> None:
        self._text = _unescape(text)
        self.words = regex.sub(_MARKUP, "", fold(self._text)).split()
        length = len(" ".join(self.words))
        if not 2 <= length <= LONGEST_TEXT or not any(character.isalnum() for character in text):
            raise BadInput(
                f"--matching takes 2 to {LONGEST_TEXT:,} characters, "
                "with a letter or a digit among them."
            )
        self._regex = regex.compile(_regex_for_words(self.words), regex.VERSION1)
        if self.find(ERASED):
            raise BadInput(
                f"--matching cannot be a part of {ERASED}, which is what takes its place."
            )

    def find(self, text: str) -> Match | None:
        """Return the first occurrence in a text, if there is one."""
        return next(self.find_all(text), None)

    def find_all(self, text: str) -> Iterator[Match]:
        """Yield each occurrence in a text. One may come twice if the text has a backslash."""
        plain = _unescape(text)
        yield from self._find_in_unescaped(plain)
        # A backslash and an n may be a line break in JSON, or the start of a folder's name in a
        # path. So such a text is searched both ways.
        if "\\" in plain:
            yield from self._find_in_unescaped(_SPACE_ESCAPE.sub(" ", plain))

    def _find_in_unescaped(self, plain: str) -> Iterator[Match]:
        """Search a text in its folded form, and yield each occurrence as it is written."""
        offsets = None
        for hit in self._regex.finditer(fold(plain)):
            if offsets is None:
                offsets = _folded_offsets(plain)
            start = bisect_right(offsets, hit.start()) - 1
            end = bisect_left(offsets, hit.end())
            if self._accents_agree(plain[start:end]):
                yield Match(
                    before=plain[max(0, start - CONTEXT_LENGTH) : start],
                    text=plain[start:end],
                    after=plain[end : end + CONTEXT_LENGTH],
                )

    def _accents_agree(self, written: str) -> bool:
        """Return whether an occurrence's accents allow it to be the wanted text.

        They tell single words apart, as Peña from pena. But capitals often go without them, and
        several words that agree in every letter are the same name.
        """
        if len(self.words) > 1 or written.isupper() or self._text.isupper():
            return True
        return _accents(written) == _accents(self._text)


class _FoldingTable(dict[int, str]):
    """The `str.translate` table behind `fold`, which works out each character when first met."""

    def __missing__(self, code: int) -> str:
        decomposed = unicodedata.normalize("NFD", chr(code).casefold())
        without_accents = _ACCENT.sub("", decomposed)
        plain = _IGNORED.sub("", without_accents).translate(_LOOKALIKES)
        self[code] = unicodedata.normalize("NFC", plain)
        return self[code]


_FOLDING = _FoldingTable()


def fold(text: str) -> str:
    """Return a text without its case and accents, and with one kind of quote and of dash."""
    return text.translate(_FOLDING)


def _folded_offsets(text: str) -> list[int]:
    """Return where each character of a text begins in `fold(text)`, and then where that ends.

    Folding can change the length: "aßb" becomes "assb", and gives [0, 1, 3, 4].
    """
    return [0, *accumulate(len(_FOLDING[ord(character)]) for character in text)]


def _accents(text: str) -> list[str]:
    """Return the accents of a text, in order."""
    marks = _ACCENT.findall(unicodedata.normalize("NFD", text))
    return [mark for mark in marks if mark != _DOT_OF_TURKISH_CAPITAL_I]


def _unescape(text: str) -> str:
    """Return a text with the escapes of JSON, HTML and URLs undone, in one normal form."""
    for _ in range(MOST_LAYERS):
        plain = unquote(html.unescape(text))
        if "\\u" in plain:
            plain = _UNICODE_ESCAPES.sub(_decode_unicode_escapes, plain)
        if plain == text:
            break
        text = plain
    without_lone_surrogates = text.encode(errors="replace").decode()
    return unicodedata.normalize("NFKC", without_lone_surrogates)


def _decode_unicode_escapes(escapes: regex.Match[str]) -> str:
    """Return the characters for a run of JSON's escapes, however many backslashes each has."""
    single_backslashes = regex.sub(r"\\+", r"\\", escapes[0])
    return json.loads(f'"{single_backslashes}"')


def _regex_for_words(words: list[str]) -> str:
    """Return the regular expression that finds these folded words in a row, as whole words."""
    parts = [_regex_for_word(words[0])]
    for previous, word in pairwise(words):
        needs_no_space = _IS_UNSPACED.match(previous[-1]) or _IS_UNSPACED.match(word[0])
        parts.append(f"{_GAP}*" if needs_no_space else f"{_GAP}+")
        parts.append(_regex_for_word(word))
    start = _WORD_START if _IS_LETTER.match(words[0][0]) else ""
    end = _WORD_END if _IS_LETTER.match(words[-1][-1]) else ""
    return start + "".join(parts) + end


def _regex_for_word(word: str) -> str:
    """Return the regular expression for one folded word, with any markup between its letters."""
    parts = [regex.escape(word[0])]
    for previous, character in pairwise(word):
        if _IS_UNSPACED.match(previous) and _IS_UNSPACED.match(character):
            parts.append(f"{_GAP}*")  # 山田太郎 is also written 山田 太郎
        elif previous == '"':
            parts.append(f'"?{_MARKUP}*+')  # CSV doubles its quotes
        else:
            parts.append(f"{_MARKUP}*+")
        parts.append(regex.escape(character))
    if word.endswith('"'):
        parts.append('"?')
    return "".join(parts)
