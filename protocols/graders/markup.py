"""What surrounds a reply's words: reasoning blocks, Markdown and LaTeX."""

import re

# Patterns see only this much of a reply's end, and their repeats are bounded, so no reply can stall a reader.
WINDOW = 32_000

_REASONING_TAG = re.compile(
    r"<(/?)(?:think|thinking|thought|reasoning|scratchpad|seed:think)>|\[(/?)think\]|◁(/?)think▷",
    re.IGNORECASE,
)
# gpt-oss and Gemma reason in a channel of their own, whose special tokens a server may or may not have removed.
_CHANNEL_END = re.compile(
    r"assistantfinal|<\|channel\|>final(?:[^\n]{0,40}?<\|message\|>)?|<channel\|>|<unused95>|<\|end_of_thought\|>"
)
_CHANNEL_START = re.compile(
    r"<\|channel\|?>|<unused94>|<\|begin_of_thought\|>|\A\s*(?:analysis(?=[^\sa-z:])|thought\n)"
)
_TOKEN = re.compile(r"<\|\w{1,30}\|>|<(?:end_of_turn|turn\||eos|/s)>")
FINAL_LINE = re.compile(r"\n[#* ]{0,9}final answer\**:", re.IGNORECASE)
_BOX = re.compile(r"(?:\\|\x08)(?:b?oxed|fbox) ?\{")
_BRACE = re.compile(r"(?<!\\)[{}]")
_STYLED = re.compile(
    r"\\(?:text(?:bf|it|rm)?|math(?:bf|rm|it)|mbox|operatorname|boldsymbol) ?\{([^{}]{0,400})\}"
)
_PYTHON_POWER = re.compile(r"(\b[a-z]|[\d)])(?:\*\*| \*\* )(?=-?(?:[\d(]|[a-z]\b))")
_DECORATION = re.compile(
    r"\*{2,}|(?<!\S)\*(?=\S)|(?<=\S)\*(?![\w(\\])|(?<![\w})])_+|_+(?![\w{\\])|\\?\$|`|(?<!\\)\\[()\[\]!]"
    r"|\\(?:left|right|displaystyle|[bB]igg?[lr]?)(?![a-z])|</?(?:b|i|u|em|strong)>|[✅✔☑👉\u200b\ufe0f]"
)
# TeX lets an argument of one digit go without braces: \frac43.
_BARE_FRACTION = re.compile(r"(\\[dt]?frac) ?(?:(\d)|\{(\d{1,30})\}) ?(?:(\d)|\{(\d{1,30})\})")
_THOUSANDS = re.compile(r"(?<=\d),\\! ?(?=\d{3}(?!\d))")
_LATEX_SPACE = re.compile(r"(?<!\\)\\[,;: ]|\\q?quad")
_TYPOGRAPHY = str.maketrans("’‘“”−‑：\u00a0\u202f\u2009\t\r", "''\"\"--:     ")


def strip_reasoning(reply: str) -> str:
    """The reply without its reasoning blocks. One that is never closed runs to the end."""
    if "<" not in reply and "[" not in reply and "◁" not in reply:
        return reply
    kept: list[str] = []
    start: int | None = 0
    for tag in _REASONING_TAG.finditer(reply):
        if any(tag.groups()):
            if start is not None:
                # Some chat templates put the opening tag in the prompt, so everything so far was reasoning.
                kept.clear()
            start = tag.end()
        elif start is not None:
            kept.append(reply[start : tag.start()])
            start = None
    return "".join(kept) + ("" if start is None else reply[start:])


def spoken(reply: str) -> str:
    """The reply without reasoning blocks or channels. Not for a judge's prompt, whose bytes are already paid for."""
    text = strip_reasoning(reply)
    if "<" not in text and "assistantfinal" not in text and not _CHANNEL_START.match(text):
        return (
            text  # as most are, and three searches of each would double the time that reading takes
        )
    text = _CHANNEL_END.split(text)[-1]
    if start := _CHANNEL_START.search(text):
        # Without its tokens Gemma's channel has no visible end, so only a closing final-answer line is surely spoken.
        _, newline, last = text.rstrip().rpartition("\n")
        return (
            last
            if start[0].strip() == "thought" and FINAL_LINE.match(newline + last)
            else text[: start.start()]
        )
    return _TOKEN.sub("", text)


def visible(text: str) -> str:
    """The end of a spoken text, in plain characters and with single spaces."""
    text = _THOUSANDS.sub("", text.rstrip()[-WINDOW:].translate(_TYPOGRAPHY))
    return "\n".join(" ".join(line.split()) for line in text.split("\n") if line.strip())


def boxes(text: str) -> list[tuple[int, int, str]]:
    """The start, end and content of each outermost, closed `\\boxed{}`."""
    starts = {box.end() - 1: box.start() for box in _BOX.finditer(text)}
    found: list[tuple[int, int, str]] = []
    opened: list[int] = []
    for brace in _BRACE.finditer(text) if starts else ():
        if brace[0] == "{":
            opened.append(brace.start())
        elif opened and (at := opened.pop()) in starts:
            while found and found[-1][0] > at:
                found.pop()
            found.append((starts[at], brace.end(), text[at + 1 : brace.start()]))
    return found


def plain(text: str) -> str:
    """The text without emphasis, maths delimiters, boxes or LaTeX fonts."""
    for start, end, content in reversed(boxes(text)):
        text = text[:start] + content + text[end:]
    text = _STYLED.sub(r"\1", _STYLED.sub(r"\1", _THOUSANDS.sub("", text.translate(_TYPOGRAPHY))))
    text = _LATEX_SPACE.sub(" ", _DECORATION.sub("", _PYTHON_POWER.sub(r"\1^", text)))
    text = _BARE_FRACTION.sub(r"\1{\2\3}{\4\5}", text)
    return " ".join(text.replace("{,}", ",").replace("\\%", "%").split())


def trimmed(text: str, marks: str) -> str:
    """Without these marks at either end, save the decimal point of .5."""
    start = len(text) - len(text.lstrip(marks))
    has_point = re.search(r"(?<!\.)\.\Z", text[:start]) and text[start : start + 1].isdigit()
    return text[start - bool(has_point) :].rstrip(marks)


def unwrapped(text: str) -> str:
    """A value without the quotes, placeholder brackets and punctuation around it."""
    text = trimmed(text.removesuffix('"}'), " .,:;!\"'。！「」«»")
    if text[:1] + text[-1:] in ("<>", "{}", "[]", "()") and text[0] not in text[1:]:
        return trimmed(text[1:-1], " .\"'")
    return text
