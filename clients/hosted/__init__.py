"""The backend for hosted models, which are reached through LiteLLM and the batch APIs.

route.py resolves an entry's settings. live.py, bulk.py and batch*.py send its requests, one for
each `mode`, and replies.py reads the responses.

LiteLLM and the SDKs take seconds to import, so each function here imports only what it needs.
"""

import json

from ...schemas import Model, RequestSettings
from ..base import BatchApi, Client
from .price_table import list_price as list_price

SHARES_PARAMS: bool = False
FIRST_SLOTS = 8
"""How many calls a hosted model has in flight before any has been answered."""


def preflight(model: Model) -> RequestSettings:
    """Return what will be sent, calling no model. Raises BadInput if every call would fail."""
    from .route import Route

    route = Route.of(model)
    if model.mode != "live":
        from .converters import Converter

        Converter(route)  # it refuses a model that this mode cannot serve
    sent = {"params": route.params, "wire_example": route.wire_example(), "notes": route.notes()}
    # LiteLLM's example may hold objects of its own, which are stored as text.
    return RequestSettings.model_validate_json(json.dumps(sent, default=str))


def connect(model: Model, revision: str | None) -> Client:
    """Return the client for the entry's mode. A batch entry's single calls are sent live."""
    from .route import Route

    if model.mode == "bulk":
        from .bulk import BulkClient

        return BulkClient(Route.of(model), FIRST_SLOTS)

    from .live import LiveClient

    return LiveClient(Route.of(model), FIRST_SLOTS)


def connect_batch(model: Model) -> BatchApi:
    """Return the batch API of the entry's provider."""
    from .route import Route

    route = Route.of(model)
    if route.provider == "anthropic":
        from .batch_anthropic import AnthropicBatches

        return AnthropicBatches(route)

    from .batch_openai import OpenAIBatches

    return OpenAIBatches(route)


def revision_of(model: Model) -> None:
    """Return None, since only a reply tells which version of a hosted model served it."""
