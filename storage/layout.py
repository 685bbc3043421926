"""Lists the name of every file that unswayed writes in a lake.

A lake may be a user's own project folder. Whatever is not named here is theirs, and is never
deleted, moved or ignored by git. A new kind of file needs a line in FILES, or writing it fails.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ..schemas.stages import STAGE_NAMES

SHARDED_TABLES = ("items", "prompts")
TABLES_BY_MODEL = ("pins", "parsed", "reader_pins", "reviewed", "audited")
DRAFT_MARK = b"unswayed".hex()
"""Begins the name of each draft in tmp/, so that it is not taken for another program's."""

FILES = (
    "format.json",
    *(table + "/run={run}/{span}.parquet" for table in SHARDED_TABLES),
    *(table + "/run={run}/{span}_{name}-{hex8}.parquet" for table in TABLES_BY_MODEL),
    "metrics/run={run}/metrics.parquet",
    "usage/run={run}/usage.parquet",
    "draws/run={run}/{number}_{hex32}.parquet",
    "labels/run={run}/{number}_{hex32}.parquet",
    "reports/run={run}/report.html",
    "reports/run={run}/charts/{number}_{name}_{name}.svg",
    "reports/run={run}/charts/{number}_{name}_{name}_{name}.svg",  # of the first release
    "runs/{run}/run.json",
    "runs/{run}/run.parquet",
    "runs/{run}/gate.json",
    "runs/{run}/erased.json",
    "runs/{run}/calling",
    "runs/{run}/manifests/{stage}.json",
    "runs/{run}/staged/{hex32}",
    "runs/{run}/queue/{span}_{hex8}",
    "runs/{run}/queue/{span}_{hex8}.parquet",  # of the first release
    "runs/{run}/reservations/{span}_{hex8}_{hex16}.jsonl",
    "superseded/{run}/files/{hex64}.{name}",
    "superseded/{run}/manifests/{stage}/{hex12}.json",
    "calls/series={series}/{span}_{name}_{hex32}.parquet",
    "journal/series={series}/{span}_{name}_{hex16}.jsonl",
    "batches/series={series}/{hex32}.json",
    "batches/series={series}/{hex32}.parquet",
    "erasures/{hex12}.parquet",
    "erasing/{hex12}",
    "locks/{run}",
    "locks/batches-{series}",
    "locks/migration",
    "locks/pruning",
    "locks/upkeep",
    "tmp/" + DRAFT_MARK + "{hex16}",
)
"""Templates for our files' paths. `_PLACEHOLDERS` says what each name in braces stands for."""
TOP_LEVEL = frozenset(template.partition("/")[0] for template in FILES)
OLD_DRAFT = re.compile(r"tmp/[0-9a-f]{32}")
"""An earlier release's draft, which had no mark.

Other programs use such names too, so one counts as ours only in a folder that is all ours.
"""


@dataclass(frozen=True)
class _Placeholder:
    """What a name in braces matches, as a regular expression and in the syntax of .gitignore."""

    regex: str
    glob: str


def _hex(digits: int) -> _Placeholder:
    return _Placeholder(regex=f"[0-9a-f]{{{digits}}}", glob="?" * digits)


def _joined(first: _Placeholder, separator: str, second: _Placeholder) -> _Placeholder:
    """Return a placeholder for two others with a separator between them."""
    return _Placeholder(
        regex=first.regex + separator + second.regex,
        glob=first.glob + separator + second.glob,
    )


_SLUG = _Placeholder(regex="[a-z0-9-]+", glob="*")
_PLACEHOLDERS = {
    **{f"hex{digits}": _hex(digits) for digits in (8, 12, 16, 32, 64)},
    "name": _SLUG,
    "number": _Placeholder(regex="[0-9]+", glob="[0-9]*"),
    "run": _joined(_SLUG, "-", _hex(12)),
    "series": _joined(_SLUG, "-", _hex(16)),
    "span": _joined(_hex(16), "_", _hex(16)),
    "stage": _Placeholder(regex=f"(?:{'|'.join(STAGE_NAMES)})", glob="*"),
}


def _compile(templates: Iterable[str]) -> re.Pattern[str]:
    """Return a regular expression that matches the paths of any of these templates."""
    regexes = {name: placeholder.regex for name, placeholder in _PLACEHOLDERS.items()}
    alternatives = [template.replace(".", r"\.").format(**regexes) for template in templates]
    return re.compile("|".join(alternatives))


def _folder_templates() -> set[str]:
    """Return a template for each folder that lies above one of our files."""
    folders = set()
    for template in FILES:
        parts = template.split("/")
        for depth in range(1, len(parts)):
            folders.add("/".join(parts[:depth]))
    return folders


_OUR_FILE = _compile(FILES)
_OUR_FOLDER = _compile(_folder_templates())


def is_our_file(path: str) -> bool:
    """Return whether a path, relative to the lake, is the name of a file that we write."""
    return _OUR_FILE.fullmatch(path) is not None


def is_our_folder(path: str) -> bool:
    """Return whether we keep files in a folder of this name.

    A top folder, such as `reports`, may be the user's too.
    """
    return _OUR_FOLDER.fullmatch(path) is not None


def require_listed(path: str) -> None:
    """Raise ValueError unless a path that we are about to write or move is one of FILES.

    Such a file would be taken for a user's: no prune or erasure would remove it.
    """
    if not is_our_file(path):
        raise ValueError(f"{path} is not among the names in storage/layout.py.")


def git_patterns() -> list[str]:
    """Return our files' names in the syntax of .gitignore, relative to the lake."""
    globs = {name: placeholder.glob for name, placeholder in _PLACEHOLDERS.items()}
    return [template.format(**globs) for template in FILES]
