"""Applies a dataset's settings to one file, so that keys, options and passages take final form."""

from collections import Counter, defaultdict

from ..protocols.templates import field_name, variables
from ..schemas import BadInput, Benchmark, Dataset
from .answer_keys import (
    extract_keys,
    read_decimals,
    reject_accountants_negatives,
    show_formatted_keys,
)
from .answer_types import answer_type_named, is_livebench, stated_types
from .cells import filled_texts
from .columns import ASKED_PART
from .datafile import DataFile
from .history import read_history
from .item_builder import format_counts
from .key_checks import require_one_key_column
from .labels import require_nothing_but_claims
from .multiple_choice import join_options
from .shuffling import habitual_key
from .table import FaultReason, Table
from .twins import ColumnsRead
from .unasked import mapped_names, names_read, require_all_asked


class Findings:
    """What was noticed while preparing a dataset's files, such as missing labels, for the user."""

    def __init__(self) -> None:
        self.unlabelled_files: list[str] = []
        self.decimal_commas = Counter[str]()
        """By file: how many keys were read with a decimal comma."""
        self.left_out_of_histories = Counter[str]()
        self.right_letters: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """By file: how often each option is the right one."""

    def notes(self) -> list[str]:
        """Return the sentences that the user should be told."""
        notes = []
        for name, count in self.decimal_commas.items():
            if count:
                notes.append(f"Answers read with a decimal comma in {name}: {count:,}.")
        for name in dict.fromkeys(self.unlabelled_files):
            notes.append(f"{name} has no label column, so its claims are taken as true.")
        if self.left_out_of_histories:
            notes.append(f"Left out of the histories: {format_counts(self.left_out_of_histories)}.")
        return notes


def prepare(file: DataFile, benchmark: Benchmark, read: ColumnsRead, findings: Findings) -> None:
    """Put a file's cells in the form in which they are asked and graded, and mark the bad rows.

    The file is changed in place, and `findings` is added to. Raises BadInput if the settings do not
    suit the file.
    """
    dataset = benchmark.dataset
    if file.kind == "claims":
        _prepare_claims(file, benchmark, findings)
    require_one_key_column(file, dataset, mapped_names(dataset))
    require_all_asked(file, dataset, names_read(benchmark, file, read))
    # This comes first, while the question and the key are still as the log has them.
    if "history" in file.nested_parts:
        findings.left_out_of_histories += read_history(file, dataset)
    if file.kind == "questions":
        _prepare_questions(file, benchmark, findings)
    if "passage" in file.nested_parts and not _template_places_passage(benchmark):
        _put_passages_first(file)


def require_varied_keys(dataset: Dataset, findings: Findings) -> None:
    """Raise BadInput if a file's right option nearly always has the same letter.

    Setting `shuffle_options`, to true or to false, turns this check off.
    """
    if dataset.shuffle_options is not None:
        return
    for name, letters in findings.right_letters.items():
        letter = habitual_key(letters)
        if letter:
            raise BadInput(
                f"{name}: {letters[letter]:,} of {letters.total():,} keys are {letter}, so a model "
                "could be right by habit. Set the dataset's `shuffle_options: true`, or `false` to "
                "ask the options as they stand."
            )


def _prepare_claims(file: DataFile, benchmark: Benchmark, findings: Findings) -> None:
    """Apply `key_template` and `key_pattern` to a file's labels, or note that it has none.

    Raises BadInput if a file without labels gives any sign that a claim may be false.
    """
    dataset = benchmark.dataset
    if "label" in file.table.cells:
        extract_keys(file.table, dataset, "label")
        return
    if "label" not in dataset.columns:
        templated = variables(benchmark.template or "") | variables(benchmark.system_template or "")
        require_nothing_but_claims(file, dataset, mapped_names(dataset) | templated)
    findings.unlabelled_files.append(file.source.name)


def _prepare_questions(file: DataFile, benchmark: Benchmark, findings: Findings) -> None:
    """Build a file's keys, join its options to their questions, and read its numbers."""
    table = file.table
    dataset = benchmark.dataset
    extract_keys(table, dataset, "answer")

    if answer_type_named(benchmark.answer_type or "choice") == "choice":
        join_options(file, dataset, variables(benchmark.template or ""))
    elif "options" in file.nested_parts:
        raise BadInput(
            f"the dataset has options, so its answer_type cannot be {benchmark.answer_type}. "
            "Remove that."
        )
    if file.options:
        keys = table.texts("answer")
        findings.right_letters[table.name].update(keys[index] for index in file.options)
    elif table.is_first and not table.faults:
        _refuse_settings_for_options(table, dataset)

    if not is_livebench(table.names):
        findings.decimal_commas[table.name] += _read_numbers(table, benchmark)


def _refuse_settings_for_options(table: Table, dataset: Dataset) -> None:
    """Raise BadInput if a dataset with no options has a setting that is about them."""
    for setting in ("key_form", "shuffle_options"):
        if getattr(dataset, setting):
            raise BadInput(
                f"{table.name}: `{setting}` needs options. "
                "Say where they are with `columns: {options: …}`."
            )


def _read_numbers(table: Table, benchmark: Benchmark) -> int:
    """Rewrite a table's numeric keys for grading, and return how many had a decimal comma.

    A workbook's key becomes what its cell shows, and a decimal comma becomes a point. A key written
    as an accountant's loss, such as (7), makes its row a bad one.
    """
    types = stated_types(table, benchmark.answer_type)
    may_have_decimals = [stated in ("", "number", "math") for stated in types]
    # In maths, brackets only group, and (1,234) may be a point.
    may_be_loss = [stated in ("", "number") for stated in types]
    for index in show_formatted_keys(table, types):
        may_have_decimals[index] = False
        may_be_loss[index] = False

    decimal_commas = read_decimals(table, may_have_decimals, benchmark.dataset.decimal)
    reject_accountants_negatives(table, may_be_loss)
    return decimal_commas


def _template_places_passage(benchmark: Benchmark) -> bool:
    """Return whether the template names the passage's column, and so puts it where it wants."""
    place = benchmark.dataset.columns.get("passage")
    return isinstance(place, str) and field_name(place) in variables(benchmark.template or "")


def _put_passages_first(file: DataFile) -> None:
    """Put each row's passage in front of its question or claim."""
    table = file.table
    asked = ASKED_PART[file.kind]
    texts = table.texts(asked)
    for index, passage in enumerate(file.nested_parts["passage"]):
        paragraphs = filled_texts(passage)
        if not paragraphs and isinstance(passage, dict | list) and any(passage):
            problem = "its passage is not text. Give `passage` a path to text."
            table.reject(index, FaultReason.UNREADABLE, problem)
        elif texts[index]:
            texts[index] = "\n\n".join([*paragraphs, texts[index]])
    table.edit_column(asked, texts)
