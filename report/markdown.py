"""Writes results as Markdown, escaping users' and models' text so that it cannot act as markup."""

import re
from collections.abc import Iterable, Sequence

from ..schemas import Board, Conclusion

_UNSAFE_CHARACTER = r"""[^\w .,;:%()'"?!✅❌⚠️-]"""
# A colon before a space is punctuation. Any other may be part of a link or an emoji: `:tada:`.
_JOINING_COLON = r":(?! |$)"
# An underscore at the edge of a word starts or ends emphasis: `_this_`, but not `cave_rate`.
_EDGE_UNDERSCORE = r"(?<![^\W_])_|_(?![^\W_])"
_MARKUP = re.compile(f"{_UNSAFE_CHARACTER}|{_JOINING_COLON}|{_EDGE_UNDERSCORE}")


def escape_markdown(value: object) -> str:
    """Return a value as one line of Markdown, with anything that could be markup escaped."""
    if value is None:
        return ""
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", _one_line(str(value)))


def code_span(source: str) -> str:
    """Return text as a code span, in which nothing is a link or a mention that notifies someone."""
    backticks = re.findall("`+", source)
    fence = "`" * (1 + max(map(len, backticks), default=0))
    return f"{fence} {_one_line(source)} {fence}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a table, with every cell escaped."""
    rule = "|---" * len(header) + "|"
    return "\n".join([_table_row(header), rule, *map(_table_row, rows)])


def conclusion(result: Conclusion) -> str:
    """Return a run's verdict, its findings and warnings, and the table of each benchmark."""
    blocks = [f"**{escape_markdown(result.verdict)}**"]
    sentences = [*result.findings, *result.warnings]
    if sentences:
        blocks.append("\n".join(f"- {escape_markdown(sentence)}" for sentence in sentences))
    for board in result.boards:
        if board.standings:
            blocks += _board(board)
    return "\n\n".join(blocks)


def _board(board: Board) -> list[str]:
    """Return one benchmark's Markdown blocks: its heading, its table and the text beside it."""
    blocks = [
        f"### {escape_markdown(board.benchmark)}",
        escape_markdown(board.about),
        table(board.header, board.rows(", ")),
        escape_markdown(board.lead),
    ]
    return [block for block in blocks if block]


def _table_row(cells: Sequence[object]) -> str:
    return f"| {' | '.join(escape_markdown(cell) for cell in cells)} |"


def _one_line(source: str) -> str:
    return " ".join(source.split())
