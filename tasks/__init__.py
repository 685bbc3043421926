"""The stages as Prefect tasks, one module for each. They read and write the lake."""

from .. import clients as clients  # switches telemetry off before Prefect is imported
