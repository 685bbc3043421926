"""One run's manifests, and the files that they name.

A stage writes its files aside. Its manifest commits them, and only then do they replace the old ones, of which a copy
is kept. A file is looked for by its hash in all three places, so a kill at any point leaves one whole version.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from ..schemas import Invalid
from . import format1
from .lake import Lake, digest, from_parquet, sha256
from .manifest import STAGE_NAMES, Erased, File, Manifest


@dataclass(frozen=True)
class Outputs:
    lake: Lake
    run_id: str
    seen: dict[str, Manifest | None] | None = None
    """In a snapshot, the manifests that have been read."""

    def path(self, stage: str) -> str:
        return f"runs/{self.run_id}/manifests/{stage}.json"

    def staged(self, path: str) -> str:
        return f"runs/{self.run_id}/staged/{digest(path)[:32]}"

    def archived(self, file: File) -> str:
        return f"superseded/{self.run_id}/files/{file.sha256}.{file.path.rpartition('.')[2]}"

    def parse(self, path: str) -> Manifest | None:
        data = self.lake.find(path)
        try:
            return (
                None
                if data is None
                else Manifest.model_validate(format1.manifest(json.loads(data)))
            )
        except (ValueError, LookupError, TypeError):
            raise Invalid(
                f"{self.lake.url(path)} is damaged. Delete it and run the sweep again; no reply is bought twice."
            ) from None

    def manifest(self, stage: str) -> Manifest | None:
        seen = {} if self.seen is None else self.seen
        if stage not in seen:
            seen[stage] = self.parse(self.path(stage))
            if seen[stage] is None and stage == "gate":
                seen[stage] = format1.gate_manifest(
                    self.lake, self.run_id, self.manifest("aggregate")
                )
        return seen[stage]

    def manifests(self) -> list[Manifest]:
        return list(filter(None, map(self.manifest, STAGE_NAMES)))

    def history(self, stage: str) -> Iterator[Manifest]:
        """The live manifest, then those that it superseded."""
        old = self.lake.list(f"superseded/{self.run_id}/manifests/{stage}", ".json")
        yield from filter(None, [self.manifest(stage), *map(self.parse, old)])

    def holds(self, path: str, file: File) -> bytes | None:
        data = self.lake.find(path)
        return data if data is not None and self.is_same(data, file.sha256) else None

    def is_same(self, data: bytes, original: str) -> bool:
        """Whether these are the bytes with that hash, or what an erasure put in their place."""
        return (found := sha256(data)).startswith(original) or found in self.erased().versions(
            original
        )

    @property
    def erased_path(self) -> str:
        return f"runs/{self.run_id}/erased.json"

    def erased(self) -> Erased:
        try:
            return Erased.model_validate_json(self.lake.find(self.erased_path) or b"{}")
        except ValueError:
            raise Invalid(
                f"{self.lake.url(self.erased_path)} is damaged. Restore it, or prune that run."
            ) from None

    def note_erasure(
        self,
        *,
        erasure_id: str | None = None,
        items: Sequence[str] = (),
        replaced: Sequence[tuple[str, str]] = (),
        digest_before: str | None = None,
    ) -> None:
        """Add to the run's record of what was erased from it. The caller holds the run's lock."""
        was = self.erased()
        now = Erased(
            erasures=tuple(dict.fromkeys([*was.erasures, *filter(None, [erasure_id])])),
            items=tuple(sorted({*was.items, *items})),
            replaced=tuple(dict.fromkeys([*was.replaced, *replaced])),
            digest_before=was.digest_before or digest_before,
        )
        if now != was:
            self.lake.put(self.erased_path, now.model_dump_json(indent=1).encode())

    def find(self, file: File) -> bytes | None:
        # In the order in which a file moves, so that a commit under way cannot hide it.
        places = (file.path, self.staged(file.path), file.path, self.archived(file))
        return next(filter(None, (self.holds(path, file) for path in places)), None)

    def content(self, file: File) -> bytes:
        if (data := self.find(file)) is None:
            raise Invalid(
                f"{self.lake.url(file.path)} is missing or damaged, so no number was computed from it.\n"
                "Run the sweep with --from ingest to write it again; no reply is bought twice."
            )
        return data

    def read(self, file: File, columns: list[str] | None = None) -> pl.DataFrame:
        return from_parquet(self.content(file), file.table, columns)

    def write(self, path: str, data: bytes, **about: Any) -> File:
        self.lake.put(self.staged(path), data)
        return File(path=path, sha256=sha256(data), **about)

    def is_published(self, manifest: Manifest) -> bool:
        """Whether each of its files is in its place, with nothing waiting to replace it."""
        paths, waiting = (
            {file.path for file in manifest.files},
            self.lake.list(f"runs/{self.run_id}/staged"),
        )
        present = {
            path
            for folder in {path.rpartition("/")[0] for path in paths}
            for path in self.lake.list(folder)
        }
        return paths <= present and set(waiting).isdisjoint(map(self.staged, paths))

    def commit(self, manifest: Manifest) -> None:
        """The caller holds the run's lock."""
        previous = self.manifest(manifest.stage)
        if previous and previous.version != manifest.version:
            # So that a published number can still be traced.
            for file in set(previous.files) - set(manifest.files):
                if data := self.holds(file.path, file):
                    self.lake.put(self.archived(file), data)
            self._put(
                f"superseded/{self.run_id}/manifests/{previous.stage}/{previous.version}.json",
                previous,
            )
        self._put(self.path(manifest.stage), manifest)
        self._publish(manifest, manifest.files)
        for path in self.lake.list(f"runs/{self.run_id}/staged"):
            self.lake.delete(path)

    def recover(self) -> None:
        """Finish a commit that a kill cut short. The caller holds the run's lock."""
        waiting = set(self.lake.list(f"runs/{self.run_id}/staged"))
        for manifest in self.manifests() if waiting else ():
            staged = (file for file in manifest.files if self.staged(file.path) in waiting)
            self._publish(
                manifest, [file for file in staged if self.holds(self.staged(file.path), file)]
            )

    def _put(self, path: str, manifest: Manifest) -> None:
        self.lake.put(path, manifest.model_dump_json(indent=1).encode())

    def _publish(self, manifest: Manifest, files: list[File]) -> None:
        earlier = {file.path for old in self.history(manifest.stage) for file in old.files}
        for path in earlier - {file.path for file in manifest.files}:
            self.lake.delete(path)
        for file in files:
            self.lake.move(self.staged(file.path), file.path)
