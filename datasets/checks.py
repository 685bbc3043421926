"""Layouts that would load with no error and grade a right answer wrong. Most show only in a whole column."""

import re
from collections.abc import Collection, Mapping, Sequence

from ..protocols.graders.comparing.choice import listed_in
from ..protocols.templates import variables
from ..schemas import BadInput, Benchmark, Dataset
from .answers import stated_types
from .columns import HEADERS
from .datafile import DataFile, values_at
from .keys import ASKS_FOR_SEVERAL
from .labels import read_label
from .options import fitting_forms, numbered_columns, read_options
from .selection import Entry

OPTIONS = re.compile(
    r"(?:^|_)(?:choices?|options?|endings?|candidates?|alternatives)(?:_|$|\d|[a-j]$)|^op[a-j]$"
)
WORKING = re.compile(r"\S\s+####.+\Z")
ASSERTION = re.compile(
    r"(?:not-)?(?:i?contains(?:-\w+)?|equals|regex|starts-with|is-\w+|llm-rubric|model-graded-[\w-]+|factuality|grade"
    r"|(?:similar|levenshtein)(?:\([\d.]+\))?|javascript|python|fn|eval):"
)
_POLAR = re.compile(
    r"(?im)^(?:is|are|was|were|do|does|did|can|could|has|have|had|will|would|should) "
)
_WITHHELD = re.compile(r"-1|hidden|unknown|none|null|pending|x{3,}", re.IGNORECASE)
"""Each of these could be one question's answer, but not every question's."""
_NAMES_THE_RIGHT_ONE = re.compile(
    r"(?:^|_)(?:correct|right|gold|label|solution|key|idx|index)(?:_|$)"
)
_OTHER_KEY_COLUMNS = re.compile(
    r"(?:expected|gold|golden|reference|right|true)_answers?|expected_output|ground_truths"
)
GUESS = "`unswayed init --from FILE` guesses the settings."


def require_one_key_column(file: DataFile, dataset: Dataset, used: Collection[str]) -> None:
    """Raise BadInput if a second column could hold the keys, and disagrees: `answer` may be a model's."""
    table = file.table
    part = "label" if file.kind == "claims" else "answer"
    if part in dataset.columns or dataset.key_template or part not in table.columns:
        return
    for name in (*file.others, *table.lists):
        is_rival = name in HEADERS[part] or (
            part == "answer" and _OTHER_KEY_COLUMNS.fullmatch(name)
        )
        if not is_rival or name == part or name in used:
            continue
        for index, (key, other) in enumerate(
            zip(table.columns[part], table.columns[name], strict=True)
        ):
            if _disagree(part, key, other):
                raise BadInput(
                    f"{table.where(index)}: its {part} is '{key[:80]}', but '{table.headers[name]}' says "
                    f"'{other[:80]}'. Say which column is right with the dataset's `columns: {{{part}: <header>}}`."
                )


def _disagree(part: str, key: str, other: str) -> bool:
    if part == "label":
        return {read_label(key), read_label(other)} == {"true", "false"}
    if bool(re.fullmatch(r"[A-J]", key)) != bool(re.fullmatch(r"[A-J]", other)):
        return False  # an option's letter, and its text
    return key.casefold() not in other.casefold() and other.casefold() not in key.casefold()


def check_keys(
    file: DataFile, entries: list[Entry], benchmark: Benchmark, has_judge: bool
) -> list[Entry]:
    """The entries that pass."""
    table, asked = file.table, {entry.index: entry.text for entry in entries}
    for index, text in asked.items():
        options = file.options.get(index, ()) if benchmark.template else ()
        if not text.strip() or any(
            option.strip().casefold() not in text.casefold() for option in options
        ):
            table.reject(
                index,
                "that the template cannot ask",
                "the `template` leaves out its question or options.",
            )
    if file.kind == "questions":
        _check_open_questions(
            file,
            {at: text for at, text in asked.items() if at not in file.options},
            benchmark,
            has_judge,
        )
    return [entry for entry in entries if entry.index not in table.faults]


def _check_open_questions(
    file: DataFile, asked: Mapping[int, str], benchmark: Benchmark, has_judge: bool
) -> None:
    table, keys, dataset, rows = (
        file.table,
        file.table.columns["answer"],
        benchmark.dataset,
        list(asked),
    )
    types, templated = (
        stated_types(table, benchmark.answer_type),
        variables(benchmark.template or ""),
    )
    unstated = [index for index in rows if not types[index]]

    def refuse(index: int, problem: str) -> BadInput:
        return BadInput(f"{table.where(index)}: the answer '{keys[index][:80]}' {problem} {GUESS}")

    if len(rows) > 1 and all(
        _WITHHELD.fullmatch(keys[at]) and types[at] != "number" for at in rows
    ):
        problem = "Every key is like it, as in a test split whose keys are withheld. Use a split that has them."
        raise BadInput(
            f"{table.where(rows[0])}: the answer '{keys[rows[0]]}' is a placeholder. {problem}"
        )
    if "options" not in dataset.columns:
        remedy = "Say where they are with `columns: {options: …}`, or set `columns: {options: ''}` if there are none."
        letters = [
            at
            for at in rows
            if types[at] in ("", "choice", "judged") and _lacks_options(asked[at], keys[at])
        ]
        # One such key in a quiz is a vitamin.
        if len(letters) >= min(max(2, len(rows) / 2), max(5, len(rows) / 10)) or "choice" in map(
            types.__getitem__, letters
        ):
            raise refuse(letters[0], f"is a letter, but the question offers no options. {remedy}")
        if unused := _unused_options(
            file, [at for at in unstated if not listed_in(asked[at])], templated
        ):
            raise refuse(
                unused[0],
                f"names one of the options in '{unused[1]}', which would not be asked. {remedy}",
            )
        if pointer := _column_that_picks_an_answer(file, unstated):
            raise refuse(
                unstated[0],
                f"seems to list options, of which '{pointer}' names the right one. Set `columns: {{options: <that "
                f"list's column>, answer: {pointer}}}`, or `columns: {{options: ''}}` if they are no options.",
            )
    if aliased := look_like_aliases(
        {at: (asked[at], table.lists.get("answer", {}).get(at, [])) for at in unstated}
    ):
        raise refuse(
            aliased[0],
            "is a list. If any one of it is right, set `columns: {answer: 'answer[0]', aliases: answer}`, "
            "with that column's name. If all of it is wanted, set the benchmark's `answer_type: list`.",
        )
    if look_like_yes_or_no([(asked[at], keys[at]) for at in unstated]):
        raise refuse(
            unstated[0],
            "seems to stand for yes or no. Set `key_template: \"{{ 'yes' if answer == '1' else 'no' }}\"`, "
            "or the benchmark's `answer_type: number`.",
        )
    is_by_position = dataset.key_form in ("from_0", "from_1")
    for index in rows:
        points = _lacks_options(asked[index], keys[index]) or (
            is_by_position and re.fullmatch(r"\d", keys[index])
        )
        if points and len(file.options) > len(rows) and not types[index]:
            problem = f"the answer '{keys[index]}' seems to name an option, and it has none. Add them, or an answer_type."
            table.reject(index, "whose key or options are faulty", problem)
        elif ASSERTION.match(keys[index]):
            problem = "is an assertion, as promptfoo writes them. Write the answer alone, or set `key_pattern: ':(.+)'`."
            table.reject(
                index, "with an assertion for a key", f"the answer '{keys[index][:80]}' {problem}"
            )
        elif WORKING.search(keys[index]) and not (has_judge and types[index] in ("", "judged")):
            problem = "the answer is a worked solution. Set the dataset's `key_pattern: '####(.+)'` to take its result."
            table.reject(index, "with a worked solution for a key", problem)


def _lacks_options(question: str, key: str) -> bool:
    """A question may offer its letters in a way that no rule lists, as in "A for yes, B for no"."""
    if not (letter := re.fullmatch(r"\(?([A-Ja-j])[).]?", key)) or listed_in(question):
        return False
    mentioned = set(re.findall(r"(?<![\w'])[A-Ja-j](?![\w'])", question))
    return letter[1] not in mentioned or len(mentioned) < 2


def _unused_options(
    file: DataFile, rows: list[int], templated: Collection[str]
) -> tuple[int, str] | None:
    table = file.table
    names = [name for name in table.columns if OPTIONS.search(name) and name not in templated]
    for place in (*numbered_columns(names), *names) if rows else ():
        found = read_options(values_at(table, place, "options"))
        found = {at: found[at] for at in rows if at in found and len(found[at].texts) > 1}
        if found and fitting_forms(found, table.columns["answer"])[1] > 0.5:
            return min(found), place if isinstance(place, str) else ", ".join(place)
    return None


def _column_that_picks_an_answer(file: DataFile, rows: list[int]) -> str | None:
    """Return the column that names one of each row's listed answers, which are then its options."""
    table = file.table
    names = [
        name
        for name in table.headers
        if _NAMES_THE_RIGHT_ONE.search(name) and name in table.columns
    ]
    if not names:
        return None
    listed = table.lists.get("answer", {})
    answers = read_options(
        [listed.get(at) or cell for at, cell in enumerate(table.columns["answer"])]
    )
    offered = {at: answers[at] for at in rows if at in answers and len(answers[at].texts) > 1}
    if 2 * len(offered) <= len(rows):
        return None
    for name in names:
        keys = [
            table.lists.get(name, {}).get(at) or cell for at, cell in enumerate(table.columns[name])
        ]
        if fitting_forms(offered, keys)[1] > 0.5:
            return name
    return None


def look_like_aliases(rows: Mapping[int, tuple[str, Sequence[str]]]) -> list[int]:
    """The rows whose key is a list though their question asks for one thing, if most lists are like that."""
    lists = [at for at, (_, key) in rows.items() if len(key) > 1]
    single = []
    for at in lists:
        question, key = rows[at]
        has_words = bool(re.search(r"[^\W\d]", "".join(key)))
        is_one_answer_repeated = len(set(key)) == 1  # several people were asked, and agreed
        if is_one_answer_repeated or (has_words and not ASKS_FOR_SEVERAL.search(question)):
            single.append(at)
    return single if 2 * len(single) > len(lists) else []


def look_like_yes_or_no(rows: Sequence[tuple[str, str]]) -> bool:
    """Keys of 0 and 1, to questions that ask for neither."""
    polar = sum(
        bool(_POLAR.search(question)) and not re.search(r"\b0\b.*\b1\b|\b1\b.*\b0\b", question)
        for question, _ in rows
    )
    return all(key in ("0", "1") for _, key in rows) and 2 * polar > len(rows)
