"""Reads a sweep in any form that Python gives it.

That may be a path, an example's name, a Sweep, or a dict whose datasets may be data frames.
"""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from dotenv import load_dotenv

from ..datasets.cells import as_text
from ..datasets.downloads import files_kept_under
from ..runs.choosing import against_base, choose_sweep
from ..schemas import BadInput, Sweep
from ..schemas.sweep_file import sweep_from
from ..storage import home

SweepLike = Sweep | Mapping[str, Any] | str | Path | None

_FRAME_FILE = "frame.jsonl"


def load_env() -> None:
    """Set the environment variables in the working folder's .env file, if it has one."""
    try:
        load_dotenv(".env", encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        cause = "it is not UTF-8 text. Save it as UTF-8"
        if isinstance(error, OSError):
            cause = error.strerror
        raise BadInput(f"{Path('.env').absolute()} cannot be read: {cause}.") from None


def read_sweep(
    sweep: SweepLike, models: Sequence[str] = (), sample: int | None = None, base: SweepLike = None
) -> Sweep:
    """Load .env, and return the sweep to run, with any `models`, `sample` and `base` applied."""
    load_env()
    if isinstance(sweep, Mapping):
        sweep = sweep_from(_as_document(sweep))
    if isinstance(models, str):
        models = [models]
    chosen = choose_sweep(sweep, models, sample)
    if base is None:
        return chosen
    return against_base(chosen, read_sweep(base))


def _as_document(value: Any) -> Any:
    """Return a value as a sweep file could hold it. A data frame is saved, and becomes its path."""
    if isinstance(value, Mapping):
        return {key: _as_document(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_as_document(part) for part in value]
    if isinstance(value, pl.DataFrame | pl.LazyFrame):
        return _save_rows(value.lazy().collect().to_dicts())
    if type(value).__name__ == "DataFrame":  # told by name, since pandas is slow to import
        return _save_rows(_pandas_rows(value))
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value


def _pandas_rows(frame: Any) -> list[dict[str, Any]]:
    """Return a pandas frame's rows, with None for a missing value. A named index is a column."""
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise BadInput(f"The frame has two columns called '{repeated}'. Rename one.")
    is_index_data = all(name and name not in frame.columns for name in frame.index.names)
    frame = frame.reset_index(drop=not is_index_data)
    is_filled = frame.notna().to_numpy()
    return frame.rename(columns=str).astype(object).where(is_filled, None).to_dict("records")


def _save_rows(rows: list[dict[str, Any]]) -> str:
    """Save a frame's rows as a file of JSON Lines, and return its path.

    A run is known by its data's hash, and this gives equal rows equal bytes in any library.
    """
    text = "".join(json.dumps(_as_json(row)) + "\n" for row in rows)

    def write(folder: Path) -> None:
        (folder / _FRAME_FILE).write_bytes(text.encode())

    files = files_kept_under(text, home() / "downloads", write)
    return str(files[_FRAME_FILE])


def _as_json(value: Any) -> Any:
    """Return a frame's row or cell as plain dicts and lists, with the values inside as text."""
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers
        value = value.tolist()
    if isinstance(value, dict):
        return {str(name): _as_json(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(part) for part in value]
    return as_text(value)
