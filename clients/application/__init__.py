"""The backend for a user's own application: a Python function, or an address with its own JSON.

function.py is the client of the first kind, and web.py of the second. Both read what comes back
with replies.py.
"""

from ...schemas import Model, RequestSettings
from ..base import Client
from . import function
from .location import FUNCTION_PREFIX

SHARES_PARAMS: bool = False


def inputs_of(model: Model) -> set[str]:
    """Return the names of what an application is given: its placeholders, or its parameters."""
    if model.http:
        placeholders = model.http.placeholders(model.model)
        return {name for name in placeholders if not name.startswith("env.")}
    return {"messages", *function.parameters(model)}


def preflight(model: Model) -> RequestSettings:
    """Check that the application can be called, and return the settings of its requests.

    A function is imported to check it. Raises BadInput for a broken function, or a missing
    environment variable.
    """
    if model.http is None:
        function.parameters(model)  # this imports it
        return RequestSettings(params={})

    from .web import environment_values  # aiohttp is slow to import

    environment_values(model)
    return RequestSettings(params={}, wire_example=model.http.model_dump(exclude_defaults=True))


def connect(model: Model, revision: str | None) -> Client:
    """Return the client for a function, or for an address."""
    if model.http is None:
        return function.FunctionClient(model)

    from .web import WebClient  # aiohttp is slow to import

    return WebClient(model)


def revision_of(model: Model) -> None:
    """Return None: only the entry's own `version` tells one build from another."""


def list_price(model: Model) -> None:
    """Return None, since what an application spends cannot be seen."""
