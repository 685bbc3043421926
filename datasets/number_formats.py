"""What a workbook's cells show, where that differs from what they store.

fastexcel gives a cell's value alone, so its number format is looked up in the workbook's XML.
"""

import re
from collections import defaultdict
from decimal import ROUND_HALF_UP, Decimal, localcontext
from fractions import Fraction
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

from ..schemas import BadInput

# The formats that Excel knows by number, and leaves out of the file (ECMA-376, part 1, 18.8.30).
# Those that differ only in signs, colours or spacing are written alike here.
_BUILT_IN = {
    **dict.fromkeys([1, 3, 5, 6, 37, 38, 41, 42], "0"),
    **dict.fromkeys([2, 4, 7, 8, 39, 40, 43, 44], "0.00"),
    **dict.fromkeys([18, 19, 20, 21, 45, 46, 47], "h:mm"),
    9: "0%",
    10: "0.00%",
    11: "0.00E+00",
    12: "# ?/?",
    13: "# ??/??",
    16: "d-mmm",
    17: "mmm-yy",
}
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?: [\d:.]+)?")
_DECORATION = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]')
"""Quoted words, padding, colours and locales."""


def read_formats(path: Path, title: str) -> dict[int, dict[int, str]]:
    """Return the number formats of a sheet's cells: by column, from 0, and then by row, from 1."""
    formats: defaultdict[int, dict[int, str]] = defaultdict(dict)
    with ZipFile(path) as archive:
        by_style = _formats_by_style(archive)
        if not by_style:
            return {}
        row = 0
        column = -1
        with archive.open(_part_of_sheet(archive, title)) as sheet:
            for event, element in ElementTree.iterparse(sheet, events=("start", "end")):
                tag = element.tag.rpartition("}")[2]
                if event == "end":
                    element.clear()
                elif tag == "row":
                    row = int(element.get("r", row + 1))
                    column = -1
                elif tag == "c":
                    letters = element.get("r", "").rstrip("0123456789")
                    column = column_number(letters) - 1 if letters else column + 1
                    number_format = by_style.get(element.get("s", "0"))
                    if number_format and element.get("t", "n") in ("n", "d"):
                        formats[column][row] = number_format
    return formats


def column_number(letters: str) -> int:
    """Return 1 for A, and 27 for AA."""
    number = 0
    for letter in letters.upper():
        number = 26 * number + ord(letter) - ord("A") + 1
    return number


def _formats_by_style(archive: ZipFile) -> dict[str, str]:
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = dict(_BUILT_IN)
    for own in styles.iterfind("{*}numFmts/{*}numFmt"):
        codes[int(own.get("numFmtId", 0))] = own.get("formatCode", "")

    by_style = {}
    for position, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
        code = codes.get(int(style.get("numFmtId", 0)))
        if code and code.lower() != "general":
            by_style[str(position)] = code
    return by_style


def _part_of_sheet(archive: ZipFile, title: str) -> str:
    """Return the name under which a workbook's archive holds a sheet."""
    workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for sheet in workbook.iterfind("{*}sheets/{*}sheet"):
        for attribute, link_id in sheet.items():
            if sheet.get("name") == title and attribute.endswith("}id"):
                target = targets[link_id]
                return target[1:] if target.startswith("/") else f"xl/{target}"
    raise KeyError(title)


def as_shown(stored: str, number_format: str) -> str:
    """Return a key as its cell shows it: 0.25 as 25%, and 3.3333 as 3.33.

    A key that is only padded, grouped or given a currency is returned as it is stored.
    Raises BadInput where what the cell shows cannot be made a key.
    """
    code = _DECORATION.sub("", number_format).partition(";")[0].lower()
    is_date = bool(_DATE.fullmatch(stored))
    hides_part_of_date = is_date and not ("y" in code and "d" in code)
    is_in_thousands = bool(re.search(r"[0#],+(?![0#,])", code))
    if hides_part_of_date or is_in_thousands:
        raise BadInput(
            f"the answer is stored as {stored}, but its format, {number_format}, shows something else. "
            "Format the cell as text, and type the answer again."
        )
    if not _NUMBER.fullmatch(stored) or not re.search(r"[0#?]", code):
        return stored

    value = Decimal(stored)
    fraction = re.search(r"[?#0]/(\?+|\d+)", code)
    if fraction:
        return _as_fraction(stored, fraction[1])

    sign = ""
    if "%" in code:
        sign = "%"
        value *= 100
    decimals = re.search(r"\.([0#?]+)", code)
    places = min(len(decimals[1]), 30) if decimals else 0
    if re.search(r"e[-+]", code):
        places -= value.adjusted()
    with localcontext(prec=1000):  # enough for any number that a cell can hold
        rounded = value.quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP).normalize()
    if rounded == value and not sign:
        return stored
    return f"{rounded:f}{sign}"


def _as_fraction(stored: str, denominator: str) -> str:
    """Return a number as a fraction. `denominator` is a number, or a ? for each of its digits."""
    value = Fraction(stored)
    if denominator.isdigit() and int(denominator):
        return str(Fraction(round(value * int(denominator)), int(denominator)))
    return str(value.limit_denominator(10 ** len(denominator) - 1))
