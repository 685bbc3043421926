"""Find a dataset's files and hash them. Every command does this, so it imports nothing heavy."""

import glob
import hashlib
import os
from pathlib import Path

from .. import data
from ..schemas import NAMED_SOURCES, PUBLISHED, BadInput, Benchmark, Dataset, Kind, Source
from .downloads import from_hub, from_url
from .generated.questions import write_questions
from .limits import FORMATS, PACKED, UNREADABLE, check_file_size

STARTER_CLAIMS = Path(data.__file__).parent / "claims.csv"


def locate(
    benchmark: Benchmark,
    *,
    kinds: tuple[Kind, ...],
    seed: int,
    downloads: Path,
    refresh: bool = False,
) -> list[Source]:
    """Return a dataset's files, in a fixed order. What is remote or generated is kept in `downloads`.

    With `refresh`, a remote dataset is checked for changes, unless its copy has the pinned `sha256`.
    """
    dataset = benchmark.dataset
    kind = possible_kinds(benchmark, kinds)[0]

    def find(*, refresh: bool) -> list[Source]:
        files = _files(dataset, kind, seed, downloads, refresh)
        return [Source(name, _sha256(path), str(path)) for name, path in files.items()]

    if not dataset.sha256:
        return find(refresh=refresh)
    pinned = dataset.sha256.lower().removeprefix("sha256:")
    sources = find(refresh=False)
    if refresh and is_remote(dataset) and _hash_of(sources) != pinned:
        sources = find(refresh=True)
    if _hash_of(sources) != pinned:
        raise BadInput(
            f"{dataset.public_source} has sha256 {_hash_of(sources)}, not {dataset.sha256} "
            f"(read from {sources[0].location}). If the data was meant to change, update `sha256`."
        )
    return sources


def is_remote(dataset: Dataset) -> bool:
    return dataset.source in PUBLISHED or "://" in dataset.source


def possible_kinds(benchmark: Benchmark, kinds: tuple[Kind, ...]) -> tuple[Kind, ...]:
    """The protocol's kinds, less those that the dataset's settings rule out."""
    dataset = benchmark.dataset
    kind = dataset.published.dataset["kind"] if dataset.published else dataset.kind
    kind = "questions" if dataset.source == "generated" else kind
    if dataset.kind not in (None, kind):
        raise BadInput(
            f"{dataset.source} holds {kind}, not {dataset.kind}. Remove the dataset's `kind`."
        )
    if kind is not None and kind not in kinds:
        raise BadInput(
            f"{dataset.public_source} holds {kind}, but {benchmark.protocol} needs {' or '.join(kinds)}. "
            "Choose another dataset or protocol."
        )
    return (kind,) if kind else kinds


def _files(
    dataset: Dataset, kind: Kind, seed: int, downloads: Path, refresh: bool
) -> dict[str, Path]:
    source = dataset.source
    if source == "starter" and kind == "claims":
        return {"starter": STARTER_CLAIMS}
    if source in ("starter", "generated"):
        return {"generated": write_questions(dataset, seed, downloads)}
    if source in PUBLISHED:
        found = (
            _files(Dataset(source=address), kind, seed, downloads, refresh)
            for address in PUBLISHED[source].files
        )
        return {name: path for files in found for name, path in files.items()}
    if source.startswith("hf://"):
        return from_hub(source, downloads, refresh)
    if source.lower().startswith(("http://", "https://")):
        return {dataset.public_source: from_url(source, downloads, refresh)}
    if "://" in source:
        raise BadInput(
            f"a dataset cannot be read from {source.partition('://')[0]}://. Use a path, https:// or hf://."
        )
    return local_files(source)


def local_files(source: str) -> dict[str, Path]:
    """Names are relative to the files' common folder, so that moving a project changes no table."""
    path = Path(source)
    if path.is_file():
        return {path.name: path}
    if path.is_dir():
        found = _data_files_in(path)
    else:
        found = [Path(name) for name in glob.glob(source, recursive=True)]  # noqa: PTH207
    # Excel keeps a ~$ lock file beside a workbook that is open.
    files = sorted(
        file.absolute() for file in found if file.is_file() and not file.name.startswith("~$")
    )
    if not files:
        raise BadInput(
            f"no data file at {source}. A dataset is a path relative to the sweep file, a glob, a URL, "
            f"or one of: {', '.join(NAMED_SOURCES)}."
        )
    root = os.path.commonpath([file.parent for file in files])
    return {file.relative_to(root).as_posix(): file for file in files}


def _data_files_in(folder: Path) -> list[Path]:
    """Return a folder's data files. Raises BadInput if it also has data that cannot be read."""
    found = []
    for file in sorted(folder.rglob("*")):
        if any(part.startswith(".") for part in file.relative_to(folder).parts):
            continue
        suffix = file.suffix.lower()
        is_packed_data = suffix in PACKED and Path(file.stem).suffix.lower() in FORMATS
        if suffix in FORMATS:
            found.append(file)
        elif is_packed_data or suffix in UNREADABLE:
            raise BadInput(
                f"{file} seems to be part of the dataset, but {suffix} files cannot be read. Unpack it or save "
                "it as CSV, and move it away; or make the `source` a glob that leaves it out, such as data/*.csv."
            )
    return found


def _sha256(path: Path) -> str:
    try:
        check_file_size(str(path), path.stat().st_size)
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.") from None


def _hash_of(sources: list[Source]) -> str:
    hashes = "".join(source.sha256 for source in sources)
    return hashes if len(sources) == 1 else hashlib.sha256(hashes.encode()).hexdigest()
