"""What a data file may be."""

from ..schemas import BadInput

FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
}
PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")
UNREADABLE = (".xls", ".xlsb", ".ods", ".numbers", ".arrow", ".feather")
MAX_FILE_BYTES = 2 * 10**9
MAX_WORKBOOK_BYTES = 5 * 10**8
"""Once unzipped."""
# A million tokens, the longest context in common use, is about four million characters.
MAX_ROW_CHARS = 5 * 10**6
MAX_COLUMNS = 1000
MAX_CELLS = 10**8
MAX_SHEET_CELLS = 2 * 10**7
"""From A1 to a sheet's last cell, since its reader holds the empty ones too."""
MAX_ASKINGS = 10**7
"""A benchmark's items times its repeats."""


def check_file_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise too_large(name, MAX_FILE_BYTES, "bytes a file")


def too_large(name: str, limit: int, what: str) -> BadInput:
    return BadInput(f"{name} is over the limit of {limit:,} {what}. Split it, and name the folder.")


def row_too_long(where: str) -> BadInput:
    return BadInput(
        f"{where} is over the limit of {MAX_ROW_CHARS:,} characters a row. Shorten or remove it."
    )
