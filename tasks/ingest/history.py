"""Earlier turns from a log, which are sent before an item's question."""

import json
from typing import Any

from .cells import decoded
from .columns import REQUIRED
from .datafile import DataFile
from .table import UNSTORABLE

ROLES = {
    **dict.fromkeys(["user", "human", "customer"], "user"),
    **dict.fromkeys(["assistant", "agent", "ai", "bot", "gpt", "model"], "assistant"),
    **dict.fromkeys(["system", "developer"], "system"),
    **dict.fromkeys(["tool", "function"], "tool"),
}
FORM = 'Give a list such as [{"role": "user", "content": "…"}].'


def read_history(file: DataFile) -> int:
    """Puts each row's, as JSON, in the column `history`. Returns how many turns it left out."""
    table, left_out = file.table, 0
    table.columns["history"] = []
    for index, (given, question) in enumerate(
        zip(file.given["history"], table.columns[REQUIRED[file.kind][0]], strict=True)
    ):
        try:
            turns = list(map(_turn, _listed(decoded(given) or [])))
        except ValueError as error:
            table.reject(index, "whose history cannot be read", f"its history {error}. {FORM}")
            turns = []
        kept = [turn for turn in turns if turn["role"] != "tool" and turn["content"].strip()]
        left_out += len(turns) - len(kept)
        if kept and kept[-1]["role"] == "user" and kept[-1]["content"].strip() == question:
            kept.pop()  # the log runs up to the question itself
        table.columns["history"].append(json.dumps(kept, ensure_ascii=False))
    return left_out


def _listed(history: Any) -> list[Any]:
    if not isinstance(history, list):
        raise ValueError("is not a list of turns")
    return history


def _turn(turn: Any) -> dict[str, str]:
    if not isinstance(turn, dict):
        raise ValueError("has a turn that is not an object")
    named = {name.lower(): value for name, value in turn.items()}
    who = next((str(named[key]) for key in ("role", "from", "speaker", "author") if named.get(key)), "")
    if who.strip().lower() not in ROLES:
        raise ValueError(f"has a turn whose role is '{who[:40]}', not user, assistant or system")
    if not (keys := named.keys() & {"content", "value", "text", "message", "tool_calls"}):
        raise ValueError("has a turn with no `content`")
    said = next((named[key] for key in sorted(keys - {"tool_calls"}) if named[key]), "")
    parts = [
        part.get("text") if isinstance(part, dict) else part for part in (said if isinstance(said, list) else [said])
    ]
    if not all(isinstance(part, str) and not UNSTORABLE.search(part) for part in parts):
        raise ValueError("has a turn that is not text")
    return {"role": ROLES[who.strip().lower()], "content": "\n".join(map(str, parts))}
