"""Removes the Markdown, LaTeX and punctuation that surround the words of a reply or a key."""

import re
from typing import NamedTuple

WINDOW = 32_000
"""How many characters of a reply's end the patterns see.

Their repeats are bounded too, so that no reply can stall a reader.
"""

# \boxed{ or \fbox{. Unescaped in JSON, the \b of \boxed becomes a backspace.
_BOX_OPENING = re.compile(r"(?:\\|\x08)(?:b?oxed|fbox) ?\{")
_BRACE = re.compile(r"(?<!\\)[{}]")
# \textbf{12} or \mathrm{kg}. Group 1 is the text.
_FONT = re.compile(
    r"\\(?:text(?:bf|it|rm)?|math(?:bf|rm|it)|mbox|operatorname|boldsymbol) ?\{([^{}]{0,400})\}"
)
# x**2, whose stars are not bold type
_PYTHON_POWER = re.compile(r"(\b[a-z]|[\d)])(?:\*\*| \*\* )(?=-?(?:[\d(]|[a-z]\b))")
_DECORATION = re.compile(
    r"\*{2,}"  # **bold**
    r"|(?<!\S)\*(?=\S)|(?<=\S)\*(?![\w(\\])"  # *italics*, but not 2*x or 2 * x
    r"|(?<![\w})])_+|_+(?![\w{\\])"  # _italics_, but not x_1
    r"|\\?\$"  # $x$
    r"|`"  # `code`
    r"|(?<!\\)\\[()\[\]!]"  # \(x\), \[x\] and the negative space \!
    r"|\\(?:left|right|displaystyle|[bB]igg?[lr]?)(?![a-z])"  # \left( x \right)
    r"|</?(?:b|i|u|em|strong)>"  # <b>bold</b>
    r"|[✅✔☑👉\u200b\ufe0f]"  # ticks, and characters of no width
)
# TeX lets an argument of one digit go without braces: \frac43.
_FRACTION_ARGUMENT = r"(?:(\d)|\{(\d{1,30})\})"
_BARE_FRACTION = re.compile(rf"(\\[dt]?frac) ?{_FRACTION_ARGUMENT} ?{_FRACTION_ARGUMENT}")
_LATEX_THOUSANDS = re.compile(r"(?<=\d),\\! ?(?=\d{3}(?!\d))")  # 10,\!080
_LATEX_SPACE = re.compile(r"(?<!\\)\\[,;: ]|\\q?quad")
_TYPOGRAPHY = str.maketrans(
    {
        **dict.fromkeys("’‘", "'"),
        **dict.fromkeys("“”", '"'),
        **dict.fromkeys("−‑", "-"),
        **dict.fromkeys("\u00a0\u202f\u2009\t\r", " "),
        "：": ":",
    }
)


class Box(NamedTuple):
    r"""Where a LaTeX `\boxed{...}` or an answer tag starts and ends in a text, and its content."""

    start: int
    end: int
    content: str


def tidy_ending(text: str) -> str:
    """Return a text's last `WINDOW` characters, with plain quotes and spaces and no blank lines."""
    ending = text.rstrip()[-WINDOW:].translate(_TYPOGRAPHY)
    ending = _LATEX_THOUSANDS.sub("", ending)
    lines = [" ".join(line.split()) for line in ending.split("\n")]
    return "\n".join(line for line in lines if line)


def find_boxes(text: str) -> list[Box]:
    r"""Return each `\boxed{...}` in a text that is closed, and is not inside another."""
    box_start_by_brace = {box.end() - 1: box.start() for box in _BOX_OPENING.finditer(text)}
    if not box_start_by_brace:
        return []

    boxes: list[Box] = []
    open_braces = []
    for brace in _BRACE.finditer(text):
        if brace[0] == "{":
            open_braces.append(brace.start())
            continue
        if not open_braces:
            continue
        opening = open_braces.pop()
        if opening not in box_start_by_brace:
            continue
        # The boxes inside this one closed before it did.
        while boxes and boxes[-1].start > opening:
            boxes.pop()
        content = text[opening + 1 : brace.start()]
        boxes.append(Box(start=box_start_by_brace[opening], end=brace.end(), content=content))
    return boxes


def strip_markup(text: str) -> str:
    r"""Return a text without emphasis, maths delimiters, boxes or fonts.

    "**$\boxed{12\,\text{kg}}$**" becomes "12 kg".
    """
    for start, end, content in reversed(find_boxes(text)):
        text = text[:start] + content + text[end:]
    text = text.translate(_TYPOGRAPHY)
    if "\\" in text:
        text = _LATEX_THOUSANDS.sub("", text)
        # Twice, for one font inside another.
        text = _FONT.sub(r"\1", text)
        text = _FONT.sub(r"\1", text)
    text = _PYTHON_POWER.sub(r"\1^", text)
    text = _DECORATION.sub("", text)
    if "\\" in text:
        text = _LATEX_SPACE.sub(" ", text)
        text = _BARE_FRACTION.sub(r"\1{\2\3}{\4\5}", text)
    text = text.replace("{,}", ",").replace("\\%", "%")
    return " ".join(text.split())


def trim(text: str, marks: str) -> str:
    """Remove these marks from both ends of a text, but keep the decimal point of ".5"."""
    rest = text.lstrip(marks)
    removed = text[: len(text) - len(rest)]
    if removed.endswith(".") and not removed.endswith("..") and rest[:1].isdigit():
        rest = f".{rest}"
    return rest.rstrip(marks)


def unwrap(text: str) -> str:
    """Remove the quotes, brackets and punctuation around a value: '"<Paris>".' becomes 'Paris'."""
    # A value that was cut from a line of JSON may still have the line's ending.
    text = trim(text.removesuffix('"}'), " .,:;!\"'。！「」«»")
    is_bracketed = text[:1] + text[-1:] in ("<>", "{}", "[]", "()")
    # The brackets at the ends of "(a) and (b)" are not a pair.
    if is_bracketed and text[0] not in text[1:]:
        return trim(text[1:-1], " .\"'")
    return text
