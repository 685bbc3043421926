"""Finds a benchmark's protocol by name, among the entry points that we and users register."""

from functools import cache
from importlib.metadata import entry_points

from pydantic import ValidationError

from ..schemas import BadInput, Benchmark, Sweep, explain, unknown
from .base import Protocol


def protocol_of(benchmark: Benchmark) -> Protocol:
    """Return a benchmark's protocol, set up with its options. Raises BadInput if they are wrong."""
    try:
        return _protocol_class(benchmark.protocol).model_validate(benchmark.options)
    except ValidationError as error:
        raise BadInput(f"benchmark '{benchmark.name}': {explain(error)}") from None
    except BadInput as error:
        raise BadInput(f"benchmark '{benchmark.name}': {error}") from None


def with_new_defaults(sweep: Sweep) -> Sweep:
    """Return a sweep as a new run stores it, with each protocol's present defaults written out."""
    benchmarks = []
    for benchmark in sweep.benchmarks:
        defaults = protocol_of(benchmark).defaults_for_new_runs()
        benchmarks.append(benchmark.model_copy(update=defaults))
    return sweep.model_copy(update={"benchmarks": benchmarks})


@cache
def _protocol_class(name: str) -> type[Protocol]:
    """Import the class that is registered under this name."""
    registered = entry_points(group="unswayed.protocols")
    if name not in registered.names:
        raise BadInput(unknown("protocol", name, sorted(registered.names)))
    return registered[name].load()
