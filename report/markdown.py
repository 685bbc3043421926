"""Results as Markdown, in which users' and models' text stays text."""

import re
from collections.abc import Iterable, Sequence

from ..schemas import Conclusion


def text(said: object) -> str:
    plain = " ".join(str("" if said is None else said).split())
    markup = r"""[^\w .,;:%()'"?!✅❌⚠️-]|:(?! |$)|(?<![^\W_])_|_(?![^\W_])"""
    return re.sub(markup, lambda found: f"&#{ord(found[0])};", plain)


def code(said: str) -> str:
    """In which nothing is a link, or a mention that would notify someone."""
    fence = "`" * (1 + max(map(len, re.findall("`+", said)), default=0))
    return f"{fence} {' '.join(said.split())} {fence}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    first, *body = (f"| {' | '.join(map(text, cells))} |" for cells in [header, *rows])
    return "\n".join([first, "|---" * len(header) + "|", *body])


def conclusion(said: Conclusion) -> str:
    blocks = [
        f"**{text(said.verdict)}**",
        "\n".join(f"- {text(one)}" for one in [*said.findings, *said.warnings]),
    ]
    for board in (one for one in said.boards if one.standings):
        blocks += [
            f"### {text(board.benchmark)}",
            text(board.about),
            table(board.header, board.rows(", ")),
            text(board.lead),
        ]
    return "\n\n".join(filter(None, blocks))
