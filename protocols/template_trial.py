"""Renders one template under limits, as a process of its own. It fails only where the template goes over one."""

import faulthandler
import json
import sys
from contextlib import suppress

from jinja2.sandbox import ImmutableSandboxedEnvironment


def main() -> bool:
    template, fields, seconds, megabytes, characters = json.load(sys.stdin)
    faulthandler.dump_traceback_later(
        30 * seconds, exit=True
    )  # for Windows, which has no such limits as the next
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes * 2**20, megabytes * 2**20))
    try:
        return (
            len(ImmutableSandboxedEnvironment().from_string(template).render(fields)) > characters
        )
    except Exception as error:  # any other fault is reported by the real rendering
        return isinstance(error, MemoryError | RecursionError)


if __name__ == "__main__":
    sys.exit(main())
