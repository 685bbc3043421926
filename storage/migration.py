"""See migrations/format2.py."""

from .migrations.format2 import widen_caches, widen_run  # noqa: F401
