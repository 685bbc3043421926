"""The Prefect flows: the sweep, the re-score, one for each stage, and the scheduled watch."""

from .. import clients as clients  # switches telemetry off before Prefect is imported
from .hosting.logs import log_our_failures_plainly

log_our_failures_plainly()
