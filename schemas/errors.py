"""Failures that a user can act on.

Each message names the cause, what is safe, and the next step.
"""


class UnswayedError(Exception):
    """An error that the command prints as it is, before it exits with `exit_code`."""

    exit_code = 1


class BadInput(UnswayedError):
    """A setting or a file is wrong. Raised before any call."""

    exit_code = 2


class NotReady(BadInput):
    """The settings may be right, but this machine lacks a key or a package that they need."""


class Incomplete(UnswayedError):
    """The work stopped early, and the same command resumes it."""

    exit_code = 3


class Invalid(UnswayedError):
    """Stored data is damaged, or failed validation."""

    exit_code = 4


class StorageFault(Incomplete):
    """Reading or writing the lake failed in a way that may be temporary, so a task tries again."""
