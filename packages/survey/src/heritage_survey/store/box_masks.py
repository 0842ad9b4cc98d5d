"""The masks that SAM made for findings' boxes after the run.

They belong to a picture and a box, so they outlast teaching. The table is made on first use.
"""

from collections.abc import Mapping

from heritage_core import Box, Mask
from heritage_survey.store.store import SurveyStore

_TABLE = """CREATE TABLE IF NOT EXISTS box_masks (
    digest TEXT NOT NULL, x1 REAL NOT NULL, y1 REAL NOT NULL, x2 REAL NOT NULL, y2 REAL NOT NULL,
    mask BLOB, PRIMARY KEY (digest, x1, y1, x2, y2)
)"""


def read_box_masks(store: SurveyStore, digest: str) -> dict[Box, bytes | None]:
    """Return a picture's packed masks by box. None says that SAM found no outline there."""
    if not store.db.run("SELECT 1 FROM sqlite_master WHERE name = 'box_masks'"):
        return {}
    rows = store.db.run("SELECT x1, y1, x2, y2, mask FROM box_masks WHERE digest = ?", digest)
    return {Box(*box): mask for *box, mask in rows}


def save_box_masks(store: SurveyStore, digest: str, masks: Mapping[Box, Mask | None]) -> None:
    """Add `masks` for boxes of the picture `digest`. A box keeps its first one."""
    rows = [(digest, *box, mask and mask.to_bytes()) for box, mask in masks.items()]
    with store.db.transaction():
        store.db.run(_TABLE)
        store.db.insert("box_masks", rows, "INSERT OR IGNORE")
