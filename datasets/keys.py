"""From a file's answer column to its keys: a template, a pattern, and numbers as people write or format them."""

import re

import regex

from ..protocols.templates import render, variables
from ..schemas import BadInput, Dataset, unknown
from .cells import listed_aliases
from .number_formats import as_shown
from .table import Table

PATTERN_SECONDS = 2
ASKS_FOR_SEVERAL = re.compile(
    r"(?P<commas>separated? (?:\w+ ){0,3}(?:by|with) (?:a )?commas?|comma-separated)"
    r"|\b(?:all|every|roots|solutions|zeros|factors|divisors|values|list|sort|rank|arrange"
    r"|(?:in|the|any) (?:\w+ )?order"
    r"|(?:name|which|what|give|the) (?:are |were )?(?:the )?(?:two|three|four|five|six|seven|[2-9]))\b",
    re.IGNORECASE,
)
_NUMBER = re.compile(
    r"(?P<before>[-−+€$£ ]{0,3})(?P<digits>\d[\d.,'  \u202f]{0,40}\d)(?P<after> ?[^\d,.]{0,12})"
)
_GROUPED = r"[1-9]\d{0,2}(?:[.'  \u202f]\d{3})+"
_WITH_COMMA = re.compile(rf"(?:{_GROUPED}|\d+),\d+|{_GROUPED}")
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_AMOUNT = r"[€$£¥]? ?(?:\d{1,3}(?:[,. ]\d{3})+(?:[.,]\d+)?|\d+(?:\.\d+)?) ?[%€$£kKmM]?"
_ACCOUNTANTS = re.compile(
    rf"[€$£¥]? ?\( ?(?P<bracketed>{_AMOUNT}) ?\) ?[%€$£]?|(?P<before_minus>{_AMOUNT})-"
)


def extract_keys(table: Table, dataset: Dataset, part: str) -> None:
    """Apply `key_template` and `key_pattern` to the column `part`: the answers, or the claims' labels."""
    if not dataset.key_template and not dataset.key_pattern:
        return
    try:
        pattern = regex.compile(dataset.key_pattern or "")
    except (regex.error, RecursionError, OverflowError) as error:
        raise BadInput(
            f"the dataset's `key_pattern` is not a regular expression: {error}."
        ) from None
    if absent := variables(dataset.key_template or "") - table.columns.keys():
        raise BadInput(
            f"in `key_template`: {unknown('column', min(absent), sorted(table.columns))}"
        )
    keys = []
    for index, row in enumerate(table.rows()):
        try:
            key = render(dataset.key_template, row) if dataset.key_template else row[part]
            keys.append((_matched(pattern, key) if dataset.key_pattern and key else key).strip())
        except BadInput as error:
            table.reject(index, "with no key to be found", str(error))
            keys.append(row[part])
        except TimeoutError:
            problem = (
                f"`key_pattern` is over the limit of {PATTERN_SECONDS} seconds a row. Simplify it."
            )
            raise BadInput(f"{table.where(index)}: {problem}") from None
    table.columns[part] = keys
    table.lists.pop(part, None)
    table.number_formats.pop(part, None)


def _matched(pattern: regex.Pattern[str], text: str) -> str:
    for match in list(pattern.finditer(text, timeout=PATTERN_SECONDS))[-1:]:
        return next(filter(None, match.groups()), "") if pattern.groups else match[0]
    raise BadInput(
        f"`key_pattern` finds nothing in the answer '{text[-80:]}'. Correct one or the other."
    )


def show_formatted_keys(table: Table, rows: list[int]) -> set[int]:
    """Make these rows' keys what their cells in a workbook show, and what they store an alias.

    Return the rows whose key is a formatted number.
    """
    formats = table.number_formats.get("answer", {})
    formatted = {index for index in rows if table.numbers[index] in formats}
    keys = table.columns["answer"]
    for index in sorted(formatted):
        stored = keys[index]
        try:
            keys[index] = as_shown(stored, formats[table.numbers[index]])
        except BadInput as error:
            table.reject(index, "whose key is not what its cell shows", str(error))
        if keys[index] != stored:
            own = table.columns["aliases"][index] if "aliases" in table.columns else ""
            table.lists.setdefault("aliases", {})[index] = [*listed_aliases(own), stored]
    return formatted


def reject_accountants_negatives(table: Table, rows: list[int]) -> None:
    """Make a bad row of each of these whose key is written as accountants write a loss: (7), or 7-."""
    for index in rows:
        key = table.columns["answer"][index]
        found = _ACCOUNTANTS.fullmatch(key)
        if (
            found and key not in table.columns["question"][index]
        ):  # where it would name a numbered option
            amount = found["bracketed"] or found["before_minus"]
            problem = f"the answer '{key}' could mean -{amount} or {amount}. Write one of those, or use `key_template`."
            table.reject(index, "with an ambiguous number", problem)


def decimal_marks(keys: list[str]) -> set[str]:
    """The marks that some key uses in a way that can only be a decimal's."""
    numbers = (found["digits"] for key in keys if (found := _NUMBER.fullmatch(key)))
    sure = [digits for digits in numbers if not _EITHER_WAY.fullmatch(digits)]
    marks = {"," for digits in sure if _WITH_COMMA.fullmatch(digits) and re.search("[.,]", digits)}
    return marks | {"." for digits in sure if re.fullmatch(r"[\d,]+\.\d+", digits)}


def read_decimals(table: Table, rows: list[int], mark: str | None) -> int:
    """Rewrite these rows' numbers with a decimal point, and say how many had a comma.

    Spreadsheets separate cells with semicolons in the countries where 1,5 is one and a half.
    """
    keys, questions, has_semicolons = (
        table.columns["answer"],
        table.columns["question"],
        table.separator == ";",
    )
    has_points, changed = decimal_marks([keys[index] for index in rows]) == {"."}, 0
    for index in rows:
        if not (number := _NUMBER.fullmatch(key := keys[index])) or not _WITH_COMMA.fullmatch(
            digits := number["digits"]
        ):
            continue
        is_open, is_pair = _EITHER_WAY.fullmatch(digits), re.fullmatch(r"-?\d+,\d+", key)
        if mark != "," and is_pair and not is_open:
            cue = [found["commas"] for found in ASKS_FOR_SEVERAL.finditer(questions[index])]
            if (
                mark
                or any(cue)
                or (
                    cue
                    and not has_semicolons
                    and re.search(r"roots|solutions|zeros", questions[index])
                )
            ):
                keys[index] = key.replace(",", ", ")
                continue
        if mark == "." or (
            not mark and is_open and (not has_semicolons or (has_points and "." in digits))
        ):
            continue
        if not mark and (is_open or (is_pair and not has_semicolons)):
            meanings = f"{key.replace(',', '.')} or {re.sub('[.,]', '' if is_open else ', ', key)}"
            remedy = "Write one of those, or set the dataset's `decimal` to ',' or '.'."
            table.reject(
                index,
                "with an ambiguous number",
                f"the answer '{key}' could mean {meanings}. {remedy}",
            )
        elif mark or (has_semicolons and re.search("[.,]", digits)) or re.search(r"\..*,", digits):
            value = re.sub(r"[^\d,]", "", digits).replace(",", ".")
            # To a grader, 1.250 would be as open as 1,250 was.
            value = value.rstrip("0").rstrip(".") if _EITHER_WAY.fullmatch(value) else value
            keys[index] = number["before"] + value + number["after"]
            changed += 1
    return changed
