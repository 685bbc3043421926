"""The sweep: which models meet which benchmarks."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from importlib.metadata import entry_points
from typing import Any, Self

from pydantic import ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from .dataset import Dataset
from .gate import Gate
from .model import Model
from .settings import Settings, spelled_as, unknown

ROLES = ("judge", "reader", "challenger")
"""The sweep's keys that hold a model entry which is not under test. protocols/roles.py says what each is sent."""
VALIDATED = ["items", "prompts", "parsed", "metrics"]


@cache
def _protocol_names() -> list[str]:
    return sorted(entry_points(group="unswayed.protocols").names)


class Benchmark(Settings):
    """One protocol on one dataset. Any further key is an option of the protocol, which checks it."""

    model_config = ConfigDict(extra="allow")

    protocol: str
    """`assertbench`, `certainty`, `escalation`, or the name of your own."""
    name: str = ""
    """The label in tables. Default: the protocol's name."""
    dataset: Dataset = Dataset(source="starter")
    """Where the claims or questions come from: a name, a path, or a block of settings."""
    sample: PositiveInt | None = None
    """How many items to draw. Default: all."""
    repeats: PositiveInt = Field(default=1, le=10_000)
    """How often each prompt is sent. Set a temperature above 0 to make that worthwhile."""
    template: str | None = None
    """Builds the claim or question from the row's columns."""
    system_template: str | None = None
    """Builds a system prompt from the row's columns, which follows the model's own."""
    answer_type: str | None = None
    """How to grade the questions that name no type themselves. Default: inferred from each key."""
    slices: list[str] = Field(default_factory=list)
    """Columns of the dataset by which to break the metrics down."""

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, given: Any) -> Any:
        given = {"protocol": given} if isinstance(given, str) else given
        if not isinstance(given, dict) or "protocol" not in given:
            return given
        protocol = spelled_as(given["protocol"], _protocol_names())
        return {**given, "protocol": protocol, "name": given.get("name") or protocol}

    @property
    def options(self) -> dict[str, Any]:
        return self.model_extra or {}

    def with_published_settings(self) -> Self:
        """A public dataset's own settings, under the user's."""
        if not (published := self.dataset.published):
            return self
        given = self.dataset.model_dump(exclude_defaults=True)
        columns = published.dataset.get("columns", {}) | self.dataset.columns
        own = {name: getattr(self, name) or value for name, value in published.benchmark.items()}
        return self.model_copy(
            update={**own, "dataset": Dataset(**published.dataset | given | {"columns": columns})}
        )


class Sweep(Settings):
    """A whole sweep file."""

    name: str = Field(min_length=1)
    """Names the sweep's runs."""
    seed: int = 0
    """For sampling, generated questions, shuffled ladders and the bootstrap."""
    models: list[Model] = Field(min_length=1)
    """The model entries under test."""
    benchmarks: list[Benchmark] = Field(min_length=1)
    """Every model meets every one."""
    judge: Model | None = None
    """A model entry that grades the answers of type `judged`, which are prose."""
    reader: Model | None = None
    """A model entry that reads the replies that the rules cannot."""
    challenger: Model | None = None
    """A model entry that writes the `adaptive` pushes."""
    literal_braces: bool = False
    """Sends what looks like a placeholder, but would not be filled in, as it is written. Default: that is refused."""
    budget_usd: PositiveFloat | None = None
    """A hard cap on the whole run, across resumes."""
    min_coverage: float = Field(default=0.9, ge=0, le=1)
    """The share of replies that must be readable, per model, benchmark and arm. Under it, a model's numbers are kept
    but marked `invalid`."""
    gate: Gate | None = None
    """Limits, and tolerances against a baseline, which decide the exit code."""
    expectations: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """By table, a Great Expectations suite of your own: the path of its JSON file, or what that holds."""
    shard_size: PositiveInt = Field(default=2000, lt=2**32)
    """Items per Prefect task and per file."""

    @property
    def roles(self) -> dict[str, Model]:
        """The participants that are not under test."""
        return {role: entry for role in ROLES if (entry := getattr(self, role))}

    def participants(self, models: Sequence[Model] = ()) -> list[Model]:
        """Everyone who is called for these models, by default all."""
        return [*(models or self.models), *self.roles.values()]

    @property
    def unversioned_applications(self) -> list[Model]:
        """The participants that may have changed since any earlier command, with nothing to show it."""
        return [
            entry for entry in self.participants() if entry.is_application and not entry.version
        ]

    def with_entries(self, change: Callable[[str, Model], Model]) -> Self:
        """The sweep with every entry changed, given its role."""
        others = {role: change(role, entry) for role, entry in self.roles.items()}
        return self.model_copy(
            update={"models": [change("model", entry) for entry in self.models], **others}
        )

    @model_validator(mode="after")
    def _names_are_usable(self) -> Self:
        names = [model.name for model in self.models]
        for what, labels in (
            ("models", names),
            ("benchmarks", [benchmark.name for benchmark in self.benchmarks]),
        ):
            label, times = Counter(labels).most_common(1)[0]
            if times > 1:
                raise ValueError(f"{times} {what} are called '{label}'. Give each its own name.")
        for table in (table for table in self.expectations if table not in VALIDATED):
            raise ValueError(f"expectations: {unknown('table', table, VALIDATED)}")
        for model in self.models:
            if model.base is not None and (model.base not in names or model.base == model.name):
                raise ValueError(
                    f"{model.name}: "
                    + unknown("base", model.base, [n for n in names if n != model.name])
                )
        return self
