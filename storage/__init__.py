"""The lake: paths, atomic writes, manifests and the reply cache."""

from .cache import EVERY_ITEM, Call, ReplyCache, Span
from .catalog import Catalog, earlier
from .journal import Journal
from .lake import (
    FORMAT,
    Lake,
    NoLake,
    Place,
    digest,
    from_parquet,
    home,
    sha256,
    slug,
    to_parquet,
    writable,
)
from .lock import Busy, locked
from .manifest import File, Manifest, Output
from .reservations import Reservations, reservation
from .runs import RECORD_PATHS, REVIEW_TABLES, STAGE_OF, Run, RunRecord
