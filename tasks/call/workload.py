"""Says whom the call and the review stage each call, and which table their pins go to."""

from typing import NamedTuple

from ...schemas import Model, Sweep


class Workload(NamedTuple):
    """Whom one stage calls, and the table that its pins go to."""

    stage: str
    table: str
    """The table that its pins go to."""
    roles: tuple[str, ...]
    """The roles that it calls, such as `judge`."""
    calls_models: bool
    """Whether it also calls the models under test."""

    def role_entries(self, sweep: Sweep) -> list[Model]:
        """Return the sweep's entries for the roles that this stage calls."""
        return [entry for role, entry in sweep.roles.items() if role in self.roles]

    def participants(self, sweep: Sweep) -> list[Model]:
        """Return everyone whom this stage calls."""
        if self.calls_models:
            return [*self.role_entries(sweep), *sweep.models]
        return self.role_entries(sweep)


CALL = Workload(stage="call", table="pins", roles=("judge", "challenger"), calls_models=True)
REVIEW = Workload(stage="review", table="reader_pins", roles=("reader",), calls_models=False)
