"""Works out what a workbook's cells show, where that differs from what they store.

fastexcel gives a cell's value alone, so its number format is looked up in the workbook's XML.
"""

import re
from collections import defaultdict
from decimal import ROUND_HALF_UP, Decimal, localcontext
from fractions import Fraction
from pathlib import Path
from typing import IO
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
_NUMBER_AND_DATE_TYPES = ("n", "d")
_MOST_DECIMAL_PLACES = 30

# What a cell may store
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?", re.IGNORECASE)  # -1.5e-05
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?: [\d:.]+)?")  # 2001-07-03 10:00:00

# The parts of a format
_DECORATION = re.compile(
    r'"[^"]*"'  # quoted words
    r"|[\\_*]."  # an escaped character, or padding
    r"|\[(?![hms]+\])[^\]]*\]"  # a colour or a locale such as [Red], but not the hours of [h]:mm
)
_DIGIT_PLACE = re.compile(r"[0#?]")
_DECIMAL_PLACES = re.compile(r"\.([0#?]+)")  # 0.00
_EXPONENT = re.compile(r"e[-+]")  # 0.00e+00
_FRACTION = re.compile(r"[?#0]/(?P<denominator>\?+|\d+)")  # ?/?? or ?/8
_IN_THOUSANDS = re.compile(r"[0#],+(?![0#,])")  # a closing comma, as in "#,##0,"


def read_formats(path: Path, title: str) -> dict[int, dict[int, str]]:
    """Return the number formats of a sheet's cells: by column, from 0, and then by row, from 1."""
    with ZipFile(path) as archive:
        formats_by_style = _formats_by_style(archive)
        if not formats_by_style:
            return {}
        with archive.open(_sheet_file_name(archive, title)) as sheet:
            return _formats_of_cells(sheet, formats_by_style)


def _formats_of_cells(
    sheet: IO[bytes], formats_by_style: dict[str, str]
) -> dict[int, dict[int, str]]:
    """Stream through a sheet's XML, and return the format of each number or date that has one.

    A cell is <c r="B7" s="3" t="n">, with its reference, style and type. A row or a cell with no
    reference follows the one before it.
    """
    formats: defaultdict[int, dict[int, str]] = defaultdict(dict)
    row = 0
    column = -1
    for event, element in ElementTree.iterparse(sheet, events=("start", "end")):
        if event == "end":
            element.clear()  # so that a large sheet is never all in memory
            continue
        tag = element.tag.rpartition("}")[2]
        if tag == "row":
            row = int(element.get("r", row + 1))
            column = -1
        elif tag == "c":
            letters = element.get("r", "").rstrip("0123456789")
            column = column_number(letters) - 1 if letters else column + 1
            number_format = formats_by_style.get(element.get("s", "0"))
            if number_format and element.get("t", "n") in _NUMBER_AND_DATE_TYPES:
                formats[column][row] = number_format
    return formats


def column_number(letters: str) -> int:
    """Return the number of a column from its letters: 1 for A, and 27 for AA."""
    number = 0
    for letter in letters.upper():
        number = 26 * number + ord(letter) - ord("A") + 1
    return number


def _formats_by_style(archive: ZipFile) -> dict[str, str]:
    """Return the number format of each cell style that has one, by the style's number."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = dict(_BUILT_IN)
    for custom in styles.iterfind("{*}numFmts/{*}numFmt"):
        codes[int(custom.get("numFmtId", 0))] = custom.get("formatCode", "")

    by_style = {}
    for position, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
        code = codes.get(int(style.get("numFmtId", 0)))
        if code and code.lower() != "general":
            by_style[str(position)] = code
    return by_style


def _sheet_file_name(archive: ZipFile, title: str) -> str:
    """Return the name under which a workbook's archive holds a sheet."""
    workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for sheet in workbook.iterfind("{*}sheets/{*}sheet"):
        if sheet.get("name") != title:
            continue
        for attribute, link_id in sheet.items():
            # The namespace of this attribute differs between the two standards for workbooks.
            if attribute.endswith("}id"):
                target = targets[link_id]
                return target[1:] if target.startswith("/") else f"xl/{target}"
    raise KeyError(title)


def as_shown(stored: str, number_format: str) -> str:
    """Return a key as its cell shows it: 0.25 as 25%, and 3.3333 as 3.33.

    A key that is only padded, grouped or given a currency is returned as it is stored.
    Raises BadInput where what the cell shows cannot be made a key.
    """
    # A format may have further sections, for negative numbers, zero and text.
    code = _DECORATION.sub("", number_format).partition(";")[0].lower()
    shows_whole_date = "y" in code and "d" in code
    hides_part_of_date = _DATE.fullmatch(stored) and not shows_whole_date
    if hides_part_of_date or _IN_THOUSANDS.search(code):
        raise BadInput(
            f"the answer is stored as {stored}, but its format, {number_format}, shows something "
            "else. Format the cell as text, and type the answer again."
        )
    if not _NUMBER.fullmatch(stored) or not _DIGIT_PLACE.search(code):
        return stored

    fraction = _FRACTION.search(code)
    if fraction:
        return _as_fraction(stored, fraction["denominator"])
    value = Decimal(stored)
    if "%" in code:
        return f"{_rounded(value * 100, code):f}%"
    rounded = _rounded(value, code)
    return stored if rounded == value else f"{rounded:f}"


def _rounded(value: Decimal, code: str) -> Decimal:
    """Round a value to the digits that a format shows, with halves going up as in Excel."""
    decimals = _DECIMAL_PLACES.search(code)
    places = min(len(decimals[1]), _MOST_DECIMAL_PLACES) if decimals else 0
    if _EXPONENT.search(code):
        # In scientific notation, the places are counted from the first digit.
        places -= value.adjusted()
    with localcontext(prec=1000):  # enough for any number that a cell can hold
        return value.quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP).normalize()


def _as_fraction(stored: str, denominator: str) -> str:
    """Return a number as a fraction. `denominator` is a number, or a ? for each of its digits."""
    value = Fraction(stored)
    if denominator.isdigit() and int(denominator):
        numerator = round(value * int(denominator))
        return str(Fraction(numerator, int(denominator)))
    largest_denominator = 10 ** len(denominator) - 1
    return str(value.limit_denominator(largest_denominator))
