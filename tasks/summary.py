"""The manual of release 0.1 shows RunFailed under this name."""

from ..runs.status import RunFailed as RunFailed
