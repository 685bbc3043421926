"""A script that renders one template under limits of time and memory. templates.py starts it.

It reads the template, its fields and the limits as JSON on standard input. It exits with 0 unless
the template goes over a limit.
"""

import faulthandler
import json
import sys
from contextlib import suppress

from jinja2.sandbox import ImmutableSandboxedEnvironment

_WALL_SECONDS_PER_CPU_SECOND = 30
"""Generous, so that a busy machine does not fail a harmless template."""


def limit_this_process(seconds: int, megabytes: int) -> None:
    """Have this process ended if it runs too long, and refused memory beyond a limit."""
    # Windows has no `resource` module, and only this timer limits the process there.
    faulthandler.dump_traceback_later(_WALL_SECONDS_PER_CPU_SECOND * seconds, exit=True)
    with suppress(ImportError, ValueError, OSError):
        import resource

        memory = megabytes * 2**20
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))


def is_too_large(template: str, fields: dict[str, str], characters: int) -> bool:
    """Return whether rendering a template runs out of memory or gives too long a text."""
    try:
        text = ImmutableSandboxedEnvironment().from_string(template).render(fields)
    except (MemoryError, RecursionError):
        return True
    except Exception:
        return False  # the real rendering reports any other fault
    return len(text) > characters


def main() -> int:
    """Render the template that standard input gives. Return 1 if it is too large, and else 0."""
    trial = json.load(sys.stdin)
    limit_this_process(trial["seconds"], trial["megabytes"])
    if is_too_large(trial["template"], trial["fields"], trial["characters"]):
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
