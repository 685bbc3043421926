"""The dataset's settings, applied to one file: its keys, options and passages take their final form."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from ..protocols.templates import field_name, variables
from ..schemas import BadInput, Benchmark, Dataset
from .answers import answer_type_named, is_livebench, stated_types
from .builder import counted
from .cells import as_text
from .checks import require_one_key_column
from .choices import join_options
from .columns import REQUIRED
from .datafile import DataFile
from .history import read_history
from .keys import extract_keys, read_decimals, reject_accountants_negatives, show_formatted_keys
from .labels import require_nothing_but_claims
from .shuffling import habitual_key
from .table import UNSTORABLE
from .twins import ColumnsRead
from .unasked import mapped_names, names_read, require_all_asked


class Remarks:
    """What the user should be told, over all the files."""

    def __init__(self) -> None:
        self.plain: list[str] = []
        self.decimal_commas = Counter[str]()
        self.left_out_of_histories = Counter[str]()
        self.letters: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """By file: how often each option is the right one."""

    def __iter__(self) -> Iterator[str]:
        for name, count in (+self.decimal_commas).items():
            yield f"Answers read with a decimal comma in {name}: {count:,}."
        yield from self.plain
        if +self.left_out_of_histories:
            yield f"Left out of the histories: {counted(+self.left_out_of_histories)}."


def prepare(file: DataFile, benchmark: Benchmark, read: ColumnsRead, remarks: Remarks) -> None:
    if file.kind == "claims":
        _prepare_claims(file, benchmark, remarks)
    require_one_key_column(file, benchmark.dataset, mapped_names(benchmark.dataset))
    require_all_asked(file, benchmark.dataset, names_read(benchmark, file, read))
    if "history" in file.given:  # while the question and the key are still as the log has them
        remarks.left_out_of_histories += read_history(file, benchmark.dataset)
    if file.kind == "questions":
        _prepare_questions(file, benchmark, remarks)
    place = benchmark.dataset.columns.get("passage")
    if not (isinstance(place, str) and field_name(place) in variables(benchmark.template or "")):
        _put_passages_first(file)


def require_varied_keys(dataset: Dataset, remarks: Remarks) -> None:
    """Raise BadInput if a file's right option is nearly always in one place, and no setting says what to do."""
    for name, letters in remarks.letters.items():
        letter = habitual_key(letters)
        if letter and dataset.shuffle_options is None:
            raise BadInput(
                f"{name}: {letters[letter]:,} of {letters.total():,} keys are {letter}, so a model could be right by "
                "habit. Set the dataset's `shuffle_options: true`, or `false` to ask the options as they stand."
            )


def _prepare_claims(file: DataFile, benchmark: Benchmark, remarks: Remarks) -> None:
    dataset = benchmark.dataset
    if "label" in file.table.columns:
        extract_keys(file.table, dataset, "label")
        return
    if "label" not in dataset.columns:
        templated = variables(benchmark.template or "") | variables(benchmark.system_template or "")
        require_nothing_but_claims(file, dataset, mapped_names(dataset) | templated)
    remarks.plain.append(
        f"{file.source.name} has no label column, so its claims are taken as true."
    )


def _prepare_questions(file: DataFile, benchmark: Benchmark, remarks: Remarks) -> None:
    table, dataset = file.table, benchmark.dataset
    extract_keys(table, dataset, "answer")
    if answer_type_named(benchmark.answer_type or "choice") == "choice":
        join_options(file, dataset, variables(benchmark.template or ""))
    elif "options" in file.given:
        raise BadInput(
            f"the dataset has options, so its answer_type cannot be {benchmark.answer_type}. Remove that."
        )
    for setting in ("key_form", "shuffle_options"):
        if getattr(dataset, setting) and not file.options and not table.faults and table.is_first:
            raise BadInput(
                f"{table.name}: `{setting}` needs options. Say where they are with `columns: {{options: …}}`."
            )
    remarks.letters[table.name].update(table.columns["answer"][index] for index in file.options)
    if is_livebench(table.columns):
        return

    types = stated_types(table, benchmark.answer_type)
    formatted = show_formatted_keys(
        table, [index for index, name in enumerate(types) if name != "choice"]
    )
    numbers = [
        index
        for index, name in enumerate(types)
        if name in ("", "number", "math") and index not in formatted
    ]
    remarks.decimal_commas[table.name] += read_decimals(table, numbers, dataset.decimal)
    # In maths, brackets only group, and (1,234) may be a point.
    reject_accountants_negatives(table, [index for index in numbers if types[index] != "math"])


def _put_passages_first(file: DataFile) -> None:
    texts = file.table.columns[REQUIRED[file.kind][0]]
    for index, value in enumerate(file.given.get("passage", ())):
        parts = [
            text
            for part in (value if isinstance(value, list) else [value])
            if (text := as_text(part).strip())
        ]
        if (value and not parts and isinstance(value, dict | list) and any(value)) or any(
            map(UNSTORABLE.search, parts)
        ):
            file.table.reject(
                index, "unreadable", "its passage is not text. Give `passage` a path to text."
            )
        elif texts[index]:
            texts[index] = "\n\n".join([*parts, texts[index]])
