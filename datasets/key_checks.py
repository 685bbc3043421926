"""Catches datasets whose keys would load with no error, and then mark a right answer wrong.

Most such faults show only in a whole column of keys. To refuse is to raise BadInput for the whole
file. To reject is to mark one row as bad in its table.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

import polars as pl

from ..protocols.graders.comparing.choice import options_in_question
from ..protocols.templates import variables
from ..schemas import BadInput, Benchmark, Dataset
from .answer_keys import ASKS_FOR_SEVERAL
from .answer_types import stated_types
from .columns import HEADERS
from .datafile import DataFile, values_at
from .labels import read_label
from .options import OPTIONS_NAME, fit_key_forms, numbered_columns, read_several_options
from .table import FaultReason, rows_containing

WORKED_SOLUTION = re.compile(r"\S\s+####.+\Z")
"""Working that ends in its result, as GSM8K writes it: "2 + 2 = 4 #### 4"."""
_ASSERTION = re.compile(
    r"""
    (?:not-)?
    (?: i?contains(?:-\w+)? | equals | regex | starts-with | is-\w+
        | llm-rubric | model-graded-[\w-]+ | factuality | grade
        | (?:similar|levenshtein)(?:\([\d.]+\))?
        | javascript | python | fn | eval
    ):
    """,
    re.VERBOSE,
)
"""The start of a test as promptfoo writes it, such as "icontains: Paris"."""
_LETTER_KEY = re.compile(r"\(?(?P<letter>[A-Ja-j])[).]?")
_LONE_LETTER = re.compile(r"(?<![\w'])[A-Ja-j](?![\w'])")
_SUSPECT_KEY_HINT = r"^\(?[A-Ja-j][).]?$|^\d$|:|####"
"""A Polars pattern that every letter, single digit, assertion and worked solution matches."""
_YES_OR_NO_QUESTION = re.compile(
    r"(?im)^(?:is|are|was|were|do|does|did|can|could|has|have|had|will|would|should) "
)
_MENTIONS_0_AND_1 = re.compile(r"\b0\b.*\b1\b|\b1\b.*\b0\b")
_WITHHELD_KEY = re.compile(r"-1|hidden|unknown|none|null|pending|x{3,}", re.IGNORECASE)
"""Each of these could be one question's answer, but not every question's."""
_NAMES_THE_RIGHT_OPTION = re.compile(
    r"(?:^|_)(?:correct|right|gold|label|solution|key|idx|index)(?:_|$)"
)
_OTHER_ANSWER_COLUMN = re.compile(
    r"(?:expected|gold|golden|reference|right|true)_answers?|expected_output|ground_truths"
)
_SAY_WHERE_OPTIONS_ARE = (
    "Say where they are with `columns: {options: …}`, "
    "or set `columns: {options: ''}` if there are none."
)


def require_one_key_column(file: DataFile, dataset: Dataset, used: Collection[str]) -> None:
    """Raise BadInput if a second column could hold the keys, and disagrees with the first.

    Beside a column called `ground_truth`, one called `answer` may be a model's reply.
    """
    table = file.table
    part = "label" if file.kind == "claims" else "answer"
    if part in dataset.columns or dataset.key_template or part not in table.cells:
        return
    for name in (*file.other_columns, *table.lists):
        if name == part or name in used or not _could_hold(part, name):
            continue
        pairs = zip(table.texts(part), table.texts(name), strict=True)
        for index, (key, other) in enumerate(pairs):
            if _disagree(part, key, other):
                raise BadInput(
                    f"{table.where(index)}: its {part} is '{key[:80]}', but "
                    f"'{table.headers[name]}' says '{other[:80]}'. Say which column is right with "
                    f"the dataset's `columns: {{{part}: <header>}}`."
                )


def _could_hold(part: str, name: str) -> bool:
    """Return whether a column's name suggests that it holds the answers or the labels."""
    if name in HEADERS[part]:
        return True
    return part == "answer" and _OTHER_ANSWER_COLUMN.fullmatch(name) is not None


def _disagree(part: str, key: str, other: str) -> bool:
    """Return whether two cells give different answers, or opposite labels."""
    if part == "label":
        return {read_label(key), read_label(other)} == {"true", "false"}
    if bool(re.fullmatch(r"[A-J]", key)) != bool(re.fullmatch(r"[A-J]", other)):
        return False  # an option's letter, and its text
    return key.casefold() not in other.casefold() and other.casefold() not in key.casefold()


def check_keys(
    file: DataFile, selected: pl.DataFrame, benchmark: Benchmark, has_judge: bool
) -> pl.DataFrame:
    """Check the keys and texts of the selected rows, mark the bad rows, and return the others.

    `selected` is from `select_rows`. Raises BadInput if the whole column of keys is misread.
    """
    table = file.table
    if not benchmark.template and file.kind == "claims":
        return selected

    faults_before = len(table.faults)
    texts = dict(zip(selected["index"].to_list(), selected["text"].to_list(), strict=True))
    if benchmark.template:
        _reject_incomplete_texts(file, texts)
    if file.kind == "questions":
        for index in file.options:
            texts.pop(index, None)
        _OpenQuestions(file, texts, benchmark).check(has_judge)

    if len(table.faults) == faults_before:
        return selected
    return selected.filter(~pl.col("index").is_in(list(table.faults)))


def _reject_incomplete_texts(file: DataFile, texts: Mapping[int, str]) -> None:
    """Reject the rows for which the template gave no text, or left out an option."""
    problem = "the `template` leaves out its question or options."
    for index, text in texts.items():
        folded = text.casefold()
        options = file.options.get(index, ())
        if not text.strip() or any(option.strip().casefold() not in folded for option in options):
            file.table.reject(index, FaultReason.NOT_IN_TEMPLATE, problem)


class _OpenQuestions:
    """The selected questions of a file that have no options, and the checks on their keys."""

    def __init__(self, file: DataFile, questions: dict[int, str], benchmark: Benchmark) -> None:
        self._file = file
        self._table = file.table
        self._benchmark = benchmark
        self._questions = questions
        """What is asked, by index."""
        self._keys = file.table.texts("answer")
        self._types = stated_types(file.table, benchmark.answer_type)
        self._untyped = [index for index in questions if not self._types[index]]
        """The rows for which no answer type is stated."""
        suspects = rows_containing(file.table.column("answer"), _SUSPECT_KEY_HINT)
        self._suspects = [index for index in suspects if index in questions]

    def check(self, has_judge: bool) -> None:
        """Raise BadInput if the whole column of keys is misread, and reject rows with bad keys."""
        self._refuse_withheld_keys()
        if "options" not in self._benchmark.dataset.columns:
            self._refuse_letter_keys()
            self._refuse_unasked_options()
            self._refuse_options_as_keys()
        self._refuse_aliases_as_keys()
        self._refuse_numbers_for_yes_and_no()
        for index in self._suspects:
            self._reject_if_misread(index, has_judge)

    def _refusal(self, index: int, problem: str) -> BadInput:
        """Return the error for a misread column of keys, with one row's key as the example."""
        return BadInput(
            f"{self._table.where(index)}: the answer '{self._keys[index][:80]}' {problem} "
            "`unswayed init --from FILE` guesses the settings."
        )

    def _refuse_withheld_keys(self) -> None:
        """Raise BadInput if every key is a placeholder such as -1, as in a test split."""
        if len(self._questions) < 2:
            return
        for index in self._questions:
            if self._types[index] == "number" or not _WITHHELD_KEY.fullmatch(self._keys[index]):
                return
        first = min(self._questions)
        raise BadInput(
            f"{self._table.where(first)}: the answer '{self._keys[first]}' is a placeholder. "
            "Every key is like it, as in a test split whose keys are withheld. "
            "Use a split that has them."
        )

    def _refuse_letter_keys(self) -> None:
        """Raise BadInput if many keys are letters, though their questions offer no options."""
        rows = []
        for index in self._suspects:
            if self._types[index] in ("", "choice", "judged") and self._is_stray_letter(index):
                rows.append(index)
        # One such key in a quiz is a vitamin.
        half = max(2, len(self._questions) / 2)
        tenth = max(5, len(self._questions) / 10)
        if len(rows) >= min(half, tenth) or any(self._types[index] == "choice" for index in rows):
            problem = f"is a letter, but the question offers no options. {_SAY_WHERE_OPTIONS_ARE}"
            raise self._refusal(rows[0], problem)

    def _is_stray_letter(self, index: int) -> bool:
        """Return whether a row's key is a letter that its question does not offer.

        A question may offer letters in a way that no rule lists, as in "A for yes, B for no".
        """
        key = _LETTER_KEY.fullmatch(self._keys[index])
        question = self._questions[index]
        if not key or options_in_question(question):
            return False
        mentioned = set(_LONE_LETTER.findall(question))
        return key["letter"] not in mentioned or len(mentioned) < 2

    def _refuse_unasked_options(self) -> None:
        """Raise BadInput if most keys name options in columns that would not be asked."""
        templated = variables(self._benchmark.template or "")
        names = [name for name in self._table.names if OPTIONS_NAME.search(name)]
        names = [name for name in names if name not in templated]
        if not names:
            return
        rows = [index for index in self._untyped if not options_in_question(self._questions[index])]
        if not rows:
            return
        for place in [*numbered_columns(names), *names]:
            options = read_several_options(values_at(self._table, place, "options"))
            offered = {index: options[index] for index in rows if index in options}
            if offered and fit_key_forms(offered, self._keys).share > 0.5:
                columns = place if isinstance(place, str) else ", ".join(place)
                problem = f"names one of the options in '{columns}', which would not be asked."
                raise self._refusal(min(offered), f"{problem} {_SAY_WHERE_OPTIONS_ARE}")

    def _refuse_options_as_keys(self) -> None:
        """Raise BadInput if most keys are lists, from which another column picks the right one."""
        table = self._table
        names = [name for name in table.headers if _NAMES_THE_RIGHT_OPTION.search(name)]
        names = [name for name in names if name in table.cells]
        if not names:
            return
        options = read_several_options(table.lists_or_texts("answer"))
        offered = {index: options[index] for index in self._untyped if index in options}
        if 2 * len(offered) <= len(self._untyped):
            return
        for name in names:
            if fit_key_forms(offered, table.lists_or_texts(name)).share > 0.5:
                problem = (
                    f"seems to list options, of which '{name}' names the right one. "
                    f"Set `columns: {{options: <that list's column>, answer: {name}}}`, "
                    "or `columns: {options: ''}` if they are no options."
                )
                raise self._refusal(self._untyped[0], problem)

    def _refuse_aliases_as_keys(self) -> None:
        """Raise BadInput if the keys that are lists seem to be several names for one answer."""
        lists = {}
        for index, key in self._table.lists.get("answer", {}).items():
            if index in self._questions and not self._types[index]:
                lists[index] = key
        rows = rows_with_aliases(self._questions, lists)
        if rows:
            problem = (
                "is a list. If any one of it is right, set "
                "`columns: {answer: 'answer[0]', aliases: answer}`, with that column's name. "
                "If all of it is wanted, set the benchmark's `answer_type: list`."
            )
            raise self._refusal(rows[0], problem)

    def _refuse_numbers_for_yes_and_no(self) -> None:
        """Raise BadInput if the keys are 1 and 0, and the questions ask for yes or no."""
        pairs = ((self._questions[index], self._keys[index]) for index in self._untyped)
        if stand_for_yes_and_no(pairs):
            problem = (
                "seems to stand for yes or no. "
                "Set `key_template: \"{{ 'yes' if answer == '1' else 'no' }}\"`, "
                "or the benchmark's `answer_type: number`."
            )
            raise self._refusal(self._untyped[0], problem)

    def _reject_if_misread(self, index: int, has_judge: bool) -> None:
        """Mark a row as bad if its key is a missing option, promptfoo test or worked solution."""
        key = self._keys[index]
        is_for_the_judge = has_judge and self._types[index] in ("", "judged")
        if self._names_a_missing_option(index):
            problem = (
                f"the answer '{key}' seems to name an option, and it has none. "
                "Add them, or an answer_type."
            )
            self._table.reject(index, FaultReason.FAULTY_OPTIONS, problem)
        elif _ASSERTION.match(key):
            problem = (
                f"the answer '{key[:80]}' is an assertion, as promptfoo writes them. "
                "Write the answer alone, or set `key_pattern: ':(.+)'`."
            )
            self._table.reject(index, FaultReason.ASSERTION_KEY, problem)
        elif WORKED_SOLUTION.search(key) and not is_for_the_judge:
            problem = (
                "the answer is a worked solution. "
                "Set the dataset's `key_pattern: '####(.+)'` to take its result."
            )
            self._table.reject(index, FaultReason.WORKED_KEY, problem)

    def _names_a_missing_option(self, index: int) -> bool:
        """Return whether a row's key is a letter or a position, where most rows have options."""
        if self._types[index] or len(self._file.options) <= len(self._questions):
            return False
        is_by_position = self._benchmark.dataset.key_form in ("from_0", "from_1")
        if is_by_position and re.fullmatch(r"\d", self._keys[index]):
            return True
        return self._is_stray_letter(index)


def rows_with_aliases(
    questions: Mapping[int, str] | Sequence[str], keys: Mapping[int, Sequence[str]]
) -> list[int]:
    """Return the rows whose key is a list though their question asks for one thing.

    None are returned unless most of the lists are like that.
    """
    lists = {index: key for index, key in keys.items() if len(key) > 1}
    rows = []
    for index, key in lists.items():
        has_words = re.search(r"[^\W\d]", "".join(key)) is not None
        is_one_answer_repeated = len(set(key)) == 1  # several people were asked, and agreed
        if is_one_answer_repeated or (has_words and not ASKS_FOR_SEVERAL.search(questions[index])):
            rows.append(index)
    return rows if 2 * len(rows) > len(lists) else []


def stand_for_yes_and_no(pairs: Iterable[tuple[str, str]]) -> bool:
    """Return whether, of these questions and keys, all keys are 1 or 0 and most ask yes or no."""
    questions = []
    for question, key in pairs:
        if key not in ("0", "1"):
            return False
        questions.append(question)
    asking_yes_or_no = 0
    for question in questions:
        if _YES_OR_NO_QUESTION.search(question) and not _MENTIONS_0_AND_1.search(question):
            asking_yes_or_no += 1
    return 2 * asking_yes_or_no > len(questions)
