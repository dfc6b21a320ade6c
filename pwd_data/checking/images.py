"""Reading every image once, to find the broken ones and fingerprint the rest."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pwd_data.checking.findings import Finding
from pwd_data.dataset import Dataset
from pwd_data.dataset.pictures import read_sound
from pwd_data.errors import InputError
from pwd_data.workers import in_threads


class Picture(NamedTuple):
    """A sound image that shows something, and is not a mosaic."""

    id: int
    path: Path
    frame: int  # equal for images whose positions are known relative to each other
    digest: bytes


def read_images(store: Dataset) -> tuple[list[Picture], list[Finding]]:
    rows = store.db.execute(
        "SELECT i.id, i.file, i.width, i.height, s.kind, CASE s.place WHEN 'earth' THEN -1 ELSE s.id END "
        "FROM images i JOIN scenes s ON s.id = i.scene_id ORDER BY i.file"
    ).fetchall()

    def inspect(row: tuple) -> Picture | Finding | None:
        image_id, file, width, height, kind, frame = row
        path = store.root / "images" / file
        try:
            data, preview = read_sound(path, width, height)
        except InputError as error:
            return Finding("broken_image", f"{error.cause[0].upper()}{error.cause[1:]}.", file)
        if kind == "mosaic" or np.ptp(preview) <= 1:
            return None
        return Picture(image_id, path, frame, hashlib.sha256(data).digest())

    outcomes = list(in_threads(inspect, rows, "Reading images"))
    return [o for o in outcomes if isinstance(o, Picture)], [o for o in outcomes if isinstance(o, Finding)]
