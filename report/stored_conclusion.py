"""A run's conclusion, taken from its report's manifest where it can be.

Working one out takes longer than all else that a finished run's command does.
"""

from ..runs.stages import STAGES
from ..schemas import Conclusion
from ..storage import Run


def conclusion_of(run: Run) -> Conclusion:
    """Return the conclusion that the report stored, if that is up to date, or else work it out."""
    if STAGES["report"].staleness(run) is None:
        stored = run.manifest("report").conclusion
        if stored:
            return stored

    from .conclusion import conclude  # it loads SciPy, which is slow

    return conclude(run)
