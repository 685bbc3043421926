"""The checks that come before any call. Importing this does not load Prefect."""

from collections.abc import Sequence

from ...clients.registry import preflight
from ...schemas import Model, RequestSettings, Sweep
from ...storage import Run
from .budget import check_budget_can_be_kept


def check_models(
    sweep: Sweep, entries: Sequence[Model] | None = None
) -> dict[str, RequestSettings]:
    """Check that these participants (by default all) can be called, and return their settings.

    Those are what each one's requests will carry besides their messages. Raises BadInput for
    whatever would fail every call to one, and for a budget that cannot be kept.
    """
    check_budget_can_be_kept(sweep)
    if entries is None:
        entries = sweep.participants()
    return {entry.name: preflight(entry) for entry in entries}


def expects_calls(run: Run, stage: str, *, redo: bool) -> bool:
    """Return whether a stage is likely to call a model: it is unfinished, or is to be redone.

    Otherwise its requests are only being built again, and it needs a key only if one has changed.
    """
    earlier = run.outputs.manifest(stage)
    return redo or earlier is None or not earlier.complete
