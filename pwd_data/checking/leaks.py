"""Leaks between splits: by position where it is known, and by content where it is not."""

import hashlib
import logging
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from pwd_data.checking.content import Link, same_ground
from pwd_data.checking.findings import Leak
from pwd_data.checking.images import Picture
from pwd_data.dataset import SPLITS, Dataset
from pwd_data.splitting.ground import overlapping_pairs

log = logging.getLogger(__name__)

_SETTING = "content_check"
_METHOD = 1  # raise it when the comparison changes, so that stored results are not reused


class Comparison(NamedTuple):
    images: int
    pairs: dict[tuple[int, int], Link]  # as `same_ground` gives them
    fingerprint: str  # of everything that the pairs depend on
    is_stored: bool


def compare_content(store: Dataset, pictures: Sequence[Picture]) -> Comparison:
    """Compare the pictures, unless positions settle every pair or these very pictures were compared before."""
    if len({picture.frame for picture in pictures}) < 2:
        pictures = []
    fingerprint = hashlib.sha256(repr([_METHOD, *((p.id, p.frame, p.digest) for p in pictures)]).encode()).hexdigest()
    last = store.setting(_SETTING)
    if last == [fingerprint, *store.db.execute("SELECT count(*) FROM links").fetchone()]:
        rows = store.db.execute("SELECT first_id, second_id, shared, alignment FROM links ORDER BY 1, 2")
        links = {(a, b): Link(shared, np.frombuffer(matrix, "<f8").reshape(2, 3)) for a, b, shared, matrix in rows}
        return Comparison(len(pictures), links, fingerprint, True)
    links = dict(sorted(same_ground(pictures).items())) if pictures else {}
    return Comparison(len(pictures), links, fingerprint, not pictures and not last)


def store_links(dataset: Path | str, comparison: Comparison) -> None:
    """Record the pairs, so that no later split parts them and the next check need not find them again."""
    try:
        with Dataset.edit(dataset) as store:
            store.db.execute("DELETE FROM links WHERE first_id IS NOT NULL")
            # Another command may have removed an image meanwhile.
            store.db.executemany(
                "INSERT INTO links SELECT a.id, b.id, ?, ? FROM images a, images b WHERE a.id = ? AND b.id = ?",
                [
                    (shared, matrix.astype("<f8").tobytes(), *pair)
                    for pair, (shared, matrix) in comparison.pairs.items()
                ],
            )
            # With their number, since an image that leaves and comes back has lost its links.
            store.remember(_SETTING, [comparison.fingerprint, len(comparison.pairs)])
    except (OSError, sqlite3.OperationalError) as error:
        log.warning("The dataset cannot be written (%s), so `pwd-data split` will not know of these overlaps.", error)


def find_leaks(store: Dataset, comparison: Comparison) -> list[Leak]:
    """The pairs that lie in two splits, train's image first. Unchecked images count: they leak once labelled."""
    rows = store.db.execute("SELECT id, split, file FROM images WHERE split IN (?, ?, ?)", SPLITS)
    images = {image_id: (SPLITS.index(split), file) for image_id, split, file in rows}
    by_position = {pair for pair in map(tuple, overlapping_pairs(store).tolist()) if pair[::-1] not in comparison.pairs}
    leaks = []
    for (a, b), link in (dict.fromkeys(by_position) | comparison.pairs).items():
        if a in images and b in images and images[a][0] != images[b][0]:
            (first_split, first), (second_split, second) = sorted((images[a], images[b]))
            pair = (first, second), (SPLITS[first_split], SPLITS[second_split])
            if link is None:
                leaks.append(Leak(*pair, "position", None, None))
            else:
                alignment = link.alignment if images[a] < images[b] else cv2.invertAffineTransform(link.alignment)
                leaks.append(Leak(*pair, "content", link.shared, alignment.round(4).tolist()))
    return sorted(leaks, key=lambda leak: leak.images)
