"""The name of every file that unswayed writes in a lake.

A lake may be a user's own project folder. Whatever is not named here is theirs, and is never deleted,
moved or ignored by git. So a new kind of file needs a line here.
"""

import re
from dataclasses import dataclass

SHARDED_TABLES = ("items", "prompts")
TABLES_BY_MODEL = ("pins", "parsed", "reader_pins", "reviewed", "audited")
DRAFT_MARK = b"unswayed".hex()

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
OLD_DRAFT = re.compile(r"tmp/[0-9a-f]{32}")
"""Earlier releases' drafts had no mark. Other programs use such names too, so only a folder of our own holds ours."""


@dataclass(frozen=True)
class _Part:
    regex: str
    glob: str


def _hex(digits: int) -> _Part:
    return _Part(f"[0-9a-f]{{{digits}}}", "?" * digits)


_NAME = "[a-z0-9-]+"
_PARTS = {
    **{f"hex{digits}": _hex(digits) for digits in (8, 12, 16, 32, 64)},
    "name": _Part(_NAME, "*"),
    "number": _Part("[0-9]+", "[0-9]*"),
    "run": _Part(f"{_NAME}-{_hex(12).regex}", f"*-{_hex(12).glob}"),
    "series": _Part(f"{_NAME}-{_hex(16).regex}", f"*-{_hex(16).glob}"),
    "span": _Part(f"{_hex(16).regex}_{_hex(16).regex}", f"{_hex(16).glob}_{_hex(16).glob}"),
    "stage": _Part("(?:ingest|materialize|call|parse|review|aggregate|gate|report)", "*"),
}


def _any_of(templates: set[str]) -> re.Pattern[str]:
    regexes = {name: part.regex for name, part in _PARTS.items()}
    return re.compile(
        "|".join(template.replace(".", r"\.").format(**regexes) for template in templates)
    )


def _folders_above(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts))]


_FILE = _any_of(set(FILES))
_FOLDER = _any_of({folder for template in FILES for folder in _folders_above(template)})
TOP_LEVEL = frozenset(template.partition("/")[0] for template in FILES)


def is_our_file(path: str) -> bool:
    """Return whether a path, relative to the lake, is the name of a file that we write."""
    return _FILE.fullmatch(path) is not None


def is_our_folder(path: str) -> bool:
    """Return whether we keep files in a folder of this name. A top one, such as `reports`, may be the user's too."""
    return _FOLDER.fullmatch(path) is not None


def git_patterns() -> list[str]:
    """Return our files' names in the syntax of .gitignore, relative to the lake."""
    globs = {name: part.glob for name, part in _PARTS.items()}
    return [template.format(**globs) for template in FILES]
