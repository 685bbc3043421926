"""The lake, which is the folder or S3 prefix that holds every run and every paid reply.

`lake.py` reads and writes whole files, and `layout.py` lists their names. `cache.py` holds the
replies, which all runs share. `runs.py`, `outputs.py` and `tables.py` hold each run's own tables.
"""

from .cache import EVERY_ITEM, Call, ReplyCache, Span
from .catalog import Catalog, runs_before
from .journal import Journal
from .lake import (
    FORMAT,
    Lake,
    NoLake,
    Place,
    digest,
    from_parquet,
    home,
    make_folder_in_home,
    sha256,
    slug,
    to_parquet,
)
from .lock import Busy, locked
from .manifest import File, Manifest, Output
from .reservations import Reservations, reservation
from .runs import RECORD_PATHS, Run, RunRecord
