"""Joins the streamed pieces of a reply into its text, and checks that the join is no guess.

A piece is a *delta*, which adds to the text so far; a *snapshot*, which replaces it; or a whole
*message*, which takes a line of its own.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from ..base import unreadable

PieceKind = Literal["deltas", "snapshots", "messages"]

# Two parts of one sentence, as around a citation: "It is " + "125", or "It is 125" + ". So".
OPEN_END = re.compile(r"[\s(\[“‘]")
OPEN_START = re.compile(r"\s|[.,;:!?)\]”’](?!\d)")
# "Let me check." or "Is it 12?", but not "1.", which may go on as "1.5".
SENTENCE_END = re.compile(r"([^\W\d][.!?]|\d[!?])\Z")
# So many letters and digits are seldom the same by chance.
TELLING_LENGTH = 12
# They are looked for within this many characters of a piece's start.
START_LENGTH = 100

CHOOSE_PIECES = (
    "Set http.pieces to `deltas` (joined as they are), `snapshots` (only the last counts) or "
    "`messages` (a line each), or filter the events in http.reply, as in `type == 'token' && text`"
)


@dataclass(frozen=True, slots=True)
class Piece:
    """The text that one event holds."""

    text: str
    kind: PieceKind | None = None
    """None where neither the stack nor a setting says."""
    message_id: str | None = None
    step: int = 0
    """How many messages the stream had ended before it."""
    has_role: bool = False
    """Its event names a role, as a whole message does and as some deltas do."""


@dataclass(slots=True)
class _Message:
    """The texts of one message of a reply."""

    texts: list[str] = field(default_factory=list)
    is_deltas: bool = False


def join_pieces(pieces: Sequence[Piece]) -> str:
    """Return the text of a reply. A piece of no kind is taken for a delta."""
    messages: dict[object, _Message] = {}
    message_id = None
    for position, piece in enumerate(pieces):
        if piece.kind == "messages":
            messages[position] = _Message(texts=[piece.text])
        elif piece.kind == "snapshots":
            if piece.message_id is None:
                messages.clear()
            messages[piece.step, piece.message_id] = _Message(texts=[piece.text])
        else:
            message_id = piece.message_id or message_id
            message = messages.setdefault((piece.step, message_id), _Message(is_deltas=True))
            message.texts.append(piece.text)
    return _join_messages(list(messages.values()))


def join_parts(parts: Sequence[str]) -> str:
    """Join a message's parts, with a line break wherever two would run into each other."""
    joined: list[str] = []
    for part in parts:
        if not part:
            continue
        if joined and not OPEN_END.match(joined[-1][-1]) and not OPEN_START.match(part):
            joined.append("\n")
        joined.append(part)
    return "".join(joined)


def check_pieces(pieces: Sequence[Piece]) -> None:
    """Raise CallFailed if pieces that would be joined as deltas may be something else."""
    # Where a stack calls them deltas, only plain evidence counts against it.
    deltas = [piece.text for piece in pieces if piece.kind == "deltas"]
    if len(deltas) > 2 and _is_telling(deltas[-1]) and _restates_all(deltas):
        raise unreadable(f"its deltas repeat the text before them. {CHOOSE_PIECES}")

    pieces_by_message = defaultdict(list)
    for piece in pieces:
        if piece.kind is None:
            pieces_by_message[piece.message_id].append(piece)
    for unknown in pieces_by_message.values():
        texts = [piece.text for piece in unknown]
        if len(texts) < 2:
            continue
        if _restates_all(texts) or _restates_some(texts):
            raise unreadable(f"its events may repeat the text before them. {CHOOSE_PIECES}")
        if _may_be_messages(texts, have_roles=all(piece.has_role for piece in unknown)):
            raise unreadable(f"its events may be separate messages. {CHOOSE_PIECES}")


def _join_messages(messages: list[_Message]) -> str:
    """Return the messages as one text, in which each whole message starts a new line."""
    text = ""
    follows_deltas = False
    for message in messages:
        addition = "".join(message.texts)
        if follows_deltas and _unspaced(addition) == _unspaced(text):
            continue  # a closing message that repeats the deltas
        if message.is_deltas or not text:
            text = join_parts([text, addition])
        else:
            text += "\n" + addition
        follows_deltas = message.is_deltas
    return text


def _restates_all(texts: Sequence[str]) -> bool:
    """Return whether the last piece may repeat the whole reply, and not add to it.

    It may in "1", "12", "125", and in "1", "2", "12".
    """
    earlier = _unspaced("".join(texts[:-1]))
    if earlier and _unspaced(texts[-1]).startswith(earlier):
        return True
    return all(after.startswith(before) for before, after in pairwise(texts))


def _restates_some(texts: Sequence[str]) -> bool:
    """Return whether pieces repeat more than deltas would, as snapshots that are revised do."""
    growths = 0
    so_far = _unspaced(texts[0])
    for position, (before, after) in enumerate(pairwise(texts), start=1):
        addition = _unspaced(after)
        if len(after) > len(before) and after.startswith(before):
            growths += 1
        if position > 1 and addition == so_far and any(map(str.isalnum, so_far)):
            return True
        if _is_telling(after) and so_far.endswith(addition):
            return True
        if _is_telling(before) and _start_of(before) == _start_of(after):
            return True
        so_far += addition
    return 2 * growths > len(texts) - 1  # most pieces extend the one before


def _may_be_messages(texts: Sequence[str], have_roles: bool) -> bool:
    """Return whether the pieces read as whole messages: "It is 125", "2 topics are open"."""
    seams = list(pairwise(texts))
    if any(before[-1] == " " or after[0].isspace() for before, after in seams):
        return False
    if len(texts) > 2 and len({len(text) for text in texts[:-1]}) == 1:
        return False  # one text, cut into equal lengths
    return have_roles or any(_may_start_message(before, after) for before, after in seams)


def _may_start_message(before: str, after: str) -> bool:
    """Return whether a piece reads as the start of a new message, given the piece before it."""
    if before[-1].isspace() or OPEN_START.match(after):
        return False
    if before[-1].isalpha() and after[0].islower():
        return False  # "Final ans", "wer: 125"
    if " " in after:
        return True  # "125", "2 topics are open"
    if SENTENCE_END.search(before):
        return not after[0].islower()  # "Let me check.", "125"
    return " " in before and before[-1].isalnum() and after.istitle()  # "It is 125", "Bye"


def _is_telling(text: str) -> bool:
    """Return whether a text is long enough that its being repeated is no coincidence."""
    return len(_start_of(text)) == TELLING_LENGTH


def _start_of(text: str) -> str:
    """Return the text's first few letters and digits."""
    letters_and_digits = filter(str.isalnum, text[:START_LENGTH])
    return "".join(letters_and_digits)[:TELLING_LENGTH]


def _unspaced(text: str) -> str:
    return "".join(text.split())
