"""Weights that run in this process, on an engine that batches replies as they come and go."""

from ...schemas import Model
from ..prices import Rates, Tier
from .client import LocalClient
from .weights import PREFIX, preflight, revision_of

SHARES_PARAMS: bool = (
    True  # local models are slow, so a new one keeps the limits of the one that it replaces
)


def connect(model: Model, revision: str | None) -> LocalClient:
    return LocalClient(model, revision)


def list_price(model: Model) -> Rates:
    return Rates((Tier(0, 0.0, 0.0, 0.0, 0.0),))
