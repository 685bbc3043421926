"""The formats that a data file may have, and the limits on its size."""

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
"""The format that each file name's ending stands for."""
PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")
"""The endings of compressed files, which must be unpacked before they can be read."""
UNREADABLE = (".xls", ".xlsb", ".ods", ".numbers", ".arrow", ".feather")
"""The endings of files that hold data in a format for which there is no reader."""

MAX_FILE_BYTES = 2 * 10**9
MAX_WORKBOOK_BYTES = 5 * 10**8
"""The size of a workbook once it is unzipped."""
# A million tokens, the longest context in common use, is about four million characters.
MAX_ROW_CHARS = 5 * 10**6
MAX_COLUMNS = 1000
MAX_CELLS = 10**8
MAX_SHEET_CELLS = 2 * 10**7
"""The cells from A1 to a sheet's last cell, since its reader holds the empty ones too."""
MAX_ASKINGS = 10**7
"""A benchmark's items times its repeats."""


def check_file_size(name: str, size: int) -> None:
    """Raise BadInput if a file of `size` bytes is too large."""
    if size > MAX_FILE_BYTES:
        raise too_large(name, MAX_FILE_BYTES, "bytes a file")


def too_large(name: str, limit: int, what: str) -> BadInput:
    """Return the error for a file that is over a limit."""
    return BadInput(f"{name} is over the limit of {limit:,} {what}. Split it, and name the folder.")


def row_too_long(where: str) -> BadInput:
    """Return the error for a row that holds too many characters."""
    return BadInput(
        f"{where} is over the limit of {MAX_ROW_CHARS:,} characters a row. Shorten or remove it."
    )
