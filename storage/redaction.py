"""Takes erased items, and a text, out of one run's files. What its numbers are computed from stays."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from ..schemas import ERASED
from .lake import sha256, to_parquet
from .manifest import Erased
from .needle import Needle
from .outputs import Outputs
from .run_files import RunFiles

_OTHER_TEXT = ("task", "source_file", "detail", "read_by", "note", "author", "slice")
Changes = dict[str, tuple[str | None, bytes]]
"""By path: the hash that a file has, where a manifest may name it, and what is to replace it."""


@dataclass(frozen=True)
class Redaction:
    files: RunFiles
    needle: Needle
    items: list[str]
    """Those whose replies go."""
    texts: list[str]
    """Those among them whose own text goes too."""
    slices: list[str]
    """The dataset's columns that the metrics are broken down by."""

    def changes(self) -> Changes:
        of_items = (rows.filter(pl.col("item_id").is_in(self.items)) for *_, rows in self.files.frames("prompts"))
        prompts = [prompt_id for rows in of_items for prompt_id in rows["prompt_id"]] if self.items else []
        found, details = {}, set()
        for path, data, rows in self.files.frames():
            if not (left := self._redacted(rows, prompts)).equals(rows):
                found[path] = sha256(data), to_parquet(left, self.files.tables[path])
                details |= set(rows["detail"]) - set(left["detail"]) if "detail" in rows.columns else set()
        # The manifests are written first, while the pins still show which of their problems were these items'.
        manifests: Changes = {path: (None, data) for path, data in self._manifests(details)}
        return manifests | found

    def _redacted(self, rows: pl.DataFrame, prompts: list[str]) -> pl.DataFrame:
        is_text = pl.col("item_id").is_in(self.texts) if "item_id" in rows.columns else pl.lit(False)
        is_reply = pl.col("prompt_id").is_in(prompts) if "prompt_id" in rows.columns else pl.lit(False)
        mark, nothing = pl.lit(ERASED), pl.lit(None)
        rules = {
            **dict.fromkeys(["text", "source_id"], (is_text, mark)),
            **dict.fromkeys(["options", "aliases", "context"], (is_text, nothing)),
            **dict.fromkeys(["detail", "note"], (is_reply, mark)),
            # A verdict on a claim is one bit, and metrics are computed from it.
            "truth": (is_text & (pl.col("answer_type") != "verdict"), mark),
            "answer": (is_reply & ~pl.col("answer").is_in(["true", "false"]), mark),
        }
        if "attributes" in rows.columns:
            kept = {one: self._slices_of(one) for one in rows.filter(is_text)["attributes"]}
            rules["attributes"] = is_text, pl.col("attributes").replace(kept)
        rows = rows.with_columns(
            pl.when(goes, pl.col(name).is_not_null()).then(value).otherwise(name).alias(name)
            for name, (goes, value) in rules.items()
            if name in rows.columns
        )
        return rows.with_columns(self.needle.without(pl.col(name)) for name in _OTHER_TEXT if name in rows.columns)

    def _slices_of(self, attributes: str) -> str:
        kept = ((name, value) for name, value in json.loads(attributes).items() if name in self.slices)
        return json.dumps({name: ERASED if self.needle.is_in(value) else value for name, value in kept})

    def _manifests(self, details: set[str]) -> Iterator[tuple[str, bytes]]:
        """Their prose can quote a row or a provider's complaint about one. No digest covers it."""

        def clean(text: str, goes: bool = False) -> str:
            return ERASED if text and (goes or text in details or self.needle.is_in(text)) else text

        for path, manifest in self.files.manifests():
            if manifest is None or manifest.stage == "report":
                continue
            left = manifest.model_dump(mode="json")
            left["notes"] = list(map(clean, left["notes"]))
            for check in left["checks"]:  # a failed one quotes the rows that failed it
                check["detail"] = clean(check["detail"], bool(self.items))
            for usage in left["usage"].values():
                usage["problems"] = {clean(problem): count for problem, count in usage["problems"].items()}
                usage["stopped"] = usage["stopped"] and clean(usage["stopped"])
            if left != manifest.model_dump(mode="json"):
                yield path, json.dumps(left, indent=1).encode()


def apply(outputs: Outputs, changes: Changes, erasure_id: str, items: list[str], seal: str) -> None:
    """The record comes first, so that after a kill each file is accepted both as it was and as it is to be."""
    was = outputs.erased()
    replaced = [(before, sha256(data)) for before, data in changes.values() if before]
    now = {
        "erasures": list(dict.fromkeys([*was.erasures, erasure_id])),
        "items": sorted({*was.items, *items}),
        "replaced": list(dict.fromkeys([*was.replaced, *replaced])),
        "digest_before": was.digest_before or seal,
    }
    outputs.lake.put(outputs.erased_path, Erased.model_validate(now).model_dump_json(indent=1).encode())
    for path, (_, data) in changes.items():
        outputs.lake.put(path, data)
