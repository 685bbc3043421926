"""The one record of which participants get no more calls, and why."""

from collections.abc import Iterable


class Stops:
    """The participants that get no more calls until the run is resumed, each with the cause.

    A cause is a sentence for the user, which no code reads. The first one given for a participant
    stands. Each process has one of these in its `ClientPool`, and any thread may use it. A shard's
    job and its result carry copies between machines.
    """

    def __init__(self) -> None:
        self._causes: dict[str, str] = {}

    def __contains__(self, participant: str) -> bool:
        return participant in self._causes

    def cause(self, participant: str) -> str | None:
        """Return why a participant was stopped, or None if it was not."""
        return self._causes.get(participant)

    def stop(self, participant: str, cause: str) -> None:
        """Record that a participant gets no more calls."""
        self._causes.setdefault(participant, cause)

    def stop_all(self, participants: Iterable[str], cause: str) -> None:
        """Record that none of these participants gets any more calls."""
        for participant in participants:
            self.stop(participant, cause)

    def merge(self, other: "Stops") -> None:
        """Take in the stops from a copy that has come from another process."""
        for participant, cause in other._causes.items():
            self.stop(participant, cause)

    def copy(self) -> "Stops":
        """Return the stops so far, to send to another process."""
        copy = Stops()
        copy._causes = self._causes.copy()
        return copy
