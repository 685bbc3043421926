"""Takes erased items, and a text, out of one run's files. What its numbers are computed from stays."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from ..schemas import ERASED
from ..schemas.tables import FRAMES
from . import format1
from .lake import Lake, from_parquet, sha256, to_parquet
from .manifest import Erased, Manifest
from .needle import Needle
from .outputs import Outputs
from .removal import files_of_run

OF_ITEMS = ("text", "truth", "attributes", "options", "aliases", "source_id", "context")
"""To find the text in one of these columns is to find an item that must go."""
_OTHER_TEXT = ("task", "source_file", "detail", "read_by", "note", "author", "slice")


def table_of(data: bytes) -> str | None:
    """A superseded file's name does not say, and one of an older format has fewer columns."""
    columns = set(pl.read_parquet_schema(io.BytesIO(data)))
    return next((table for table, schema in FRAMES.items() if columns <= set(schema)), None)


@dataclass
class RunFiles:
    """One look at everything that is stored under a run's id."""

    lake: Lake
    run_id: str
    tables: dict[str, str] = field(default_factory=dict)
    """Path to table, for every version of each."""
    unreadable: list[str] = field(default_factory=list)

    @cached_property
    def paths(self) -> list[str]:
        """Live files come before their superseded copies."""
        return sorted(files_of_run(self.lake, self.run_id), key=lambda path: path.startswith("superseded/"))

    def frames(self, *wanted: str) -> Iterator[tuple[str, bytes, pl.DataFrame]]:
        """One file is in memory at a time."""
        for path in (path for path in self.paths if path.endswith(".parquet") and path not in self.unreadable):
            is_other = wanted and self.tables.get(path, wanted[0]) not in wanted
            try:
                if not is_other and (data := self.lake.find(path)) is not None:
                    table = self.tables[path] = table_of(data) or ""
                    if not wanted or table in wanted:
                        yield path, data, from_parquet(data, table)
            except (pl.exceptions.PolarsError, KeyError):
                self.unreadable.append(path)

    def under(self, *folders: str) -> list[str]:
        return [path for path in self.paths if path.split("/")[2] in folders]

    @property
    def report(self) -> list[str]:
        """The manifests first, and the pages last: a page is what shows that the rest must go."""
        manifests = [path for path in self.under("manifests") if "/manifests/report" in path]
        return [*manifests, *(path for end in (".svg", ".html") for path in self.paths if path.endswith(end))]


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

    def changes(self) -> dict[str, tuple[str, bytes]]:
        """By path, the hash that a file has and what is to replace it."""
        of_items = (rows.filter(pl.col("item_id").is_in(self.items)) for *_, rows in self.files.frames("prompts"))
        prompts = [prompt_id for rows in of_items for prompt_id in rows["prompt_id"]] if self.items else []
        found, details = {}, set()
        for path, data, rows in self.files.frames():
            if not (left := self._redacted(rows, prompts)).equals(rows):
                found[path] = sha256(data), to_parquet(left, self.files.tables[path])
                details |= set(rows["detail"]) - set(left["detail"]) if "detail" in rows.columns else set()
        # The manifests are written first, while the pins still show which of their problems were these items'.
        return dict(self._manifests(details)) | found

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

    def _manifests(self, details: set[str]) -> Iterator[tuple[str, tuple[str, bytes]]]:
        """Their prose can quote a row or a provider's complaint about one. No digest covers it."""

        def clean(text: str, goes: bool = False) -> str:
            return ERASED if text and (goes or text in details or self.needle.is_in(text)) else text

        for path in (path for path in self.files.under("manifests") if "/manifests/report" not in path):
            try:
                data = self.files.lake.find(path) or b""
                manifest = Manifest.model_validate(format1.manifest(json.loads(data)))
            except (ValueError, LookupError, TypeError):
                self.files.unreadable.append(path)
                continue
            left = manifest.model_dump(mode="json")
            left["notes"] = list(map(clean, left["notes"]))
            for check in left["checks"]:  # a failed one quotes the rows that failed it
                check["detail"] = clean(check["detail"], bool(self.items))
            for usage in left["usage"].values():
                usage["problems"] = {clean(problem): count for problem, count in usage["problems"].items()}
                usage["stopped"] = usage["stopped"] and clean(usage["stopped"])
            if left != manifest.model_dump(mode="json"):
                yield path, (sha256(data), json.dumps(left, indent=1).encode())


def apply(
    outputs: Outputs, changes: dict[str, tuple[str, bytes]], erasure_id: str, items: list[str], seal: str
) -> None:
    """The record comes first, so that after a kill each file is accepted both as it was and as it is to be."""
    was = outputs.erased()
    replaced = [(before, sha256(data)) for path, (before, data) in changes.items() if path.endswith(".parquet")]
    now = {
        "erasures": list(dict.fromkeys([*was.erasures, erasure_id])),
        "items": sorted({*was.items, *items}),
        "replaced": list(dict.fromkeys([*was.replaced, *replaced])),
        "digest_before": was.digest_before or seal,
    }
    outputs.lake.put(outputs.erased_path, Erased.model_validate(now).model_dump_json(indent=1).encode())
    for path, (_, data) in changes.items():
        outputs.lake.put(path, data)
