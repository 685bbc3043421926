"""A sweep in any form that Python gives it: a path, an example's name, a Sweep, or a dict that may hold frames."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from dotenv import load_dotenv

from ..datasets.cells import as_text
from ..datasets.downloads import once
from ..runs.identity import against_base, choose_sweep
from ..schemas import BadInput, Sweep
from ..schemas.sweep_file import sweep_from
from ..storage import home

SweepLike = Sweep | Mapping[str, Any] | str | Path | None


def load_env() -> None:
    try:
        load_dotenv(".env", encoding="utf-8-sig")
    except (ValueError, OSError) as error:
        cause = (
            error.strerror
            if isinstance(error, OSError)
            else "it is not UTF-8 text. Save it as UTF-8"
        )
        raise BadInput(f"{Path('.env').absolute()} cannot be read: {cause}.") from None


def read_sweep(
    sweep: SweepLike, models: Sequence[str] = (), sample: int | None = None, base: SweepLike = None
) -> Sweep:
    load_env()
    given = sweep_from(_plain(sweep)) if isinstance(sweep, Mapping) else sweep
    chosen = choose_sweep(given, [models] if isinstance(models, str) else models, sample)
    return chosen if base is None else against_base(chosen, read_sweep(base))


def _plain(value: Any) -> Any:
    """What a sweep file could hold."""
    if isinstance(value, Mapping):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, pl.DataFrame | pl.LazyFrame):
        return _as_file(value.lazy().collect().to_dicts())
    if type(value).__name__ == "DataFrame":  # pandas is slow to import
        return _as_file(_pandas_rows(value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _pandas_rows(frame: Any) -> list[dict[str, Any]]:
    if frame.columns.has_duplicates:
        raise BadInput(
            f"The frame has two columns called '{frame.columns[frame.columns.duplicated()][0]}'. Rename one."
        )
    frame = frame.reset_index(
        drop=not all(name and name not in frame.columns for name in frame.index.names)
    )
    return (
        frame.rename(columns=str)
        .astype(object)
        .where(frame.notna().to_numpy(), None)
        .to_dict("records")
    )


def _as_file(rows: list[dict[str, Any]]) -> str:
    """A run is known by its data's hash. JSON Lines gives equal rows equal bytes, whichever library held them."""
    text = "".join(
        json.dumps({name: _cell(cell) for name, cell in row.items()}) + "\n" for row in rows
    )
    files = once(
        text,
        home() / "downloads",
        lambda folder: (folder / "frame.jsonl").write_bytes(text.encode()),
    )
    return str(files["frame.jsonl"])


def _cell(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(name): _cell(part) for name, part in value.items()}
    return list(map(_cell, value)) if isinstance(value, list | tuple) else as_text(value)
