"""Prefect flows: the sweep, one per stage, and the scheduled watch; and what Prefect itself needs."""

from .. import clients as clients  # switches telemetry off before Prefect is imported
from .hosting.logs import log_our_failures_plainly

log_our_failures_plainly()
