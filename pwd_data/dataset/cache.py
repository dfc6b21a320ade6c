"""What the store keeps about each block of image ids. The triggers in schema.sql drop whatever a change outdates."""

import sqlite3
from collections.abc import Iterable

BLOCK_BITS = 10  # as in those triggers


def blocks(db: sqlite3.Connection) -> range:
    """Every block, of which an empty dataset has one."""
    (last,) = db.execute("SELECT coalesce(max(id), 0) FROM images").fetchone()
    return range((last >> BLOCK_BITS) + 1)


def id_range(block: int) -> tuple[int, int]:
    """Its first and last image id."""
    return block << BLOCK_BITS, ((block + 1) << BLOCK_BITS) - 1


def recall(db: sqlite3.Connection, kind: str, block: int) -> bytes | None:
    row = db.execute("SELECT content FROM cache WHERE block = ? AND kind = ?", (block, kind)).fetchone()
    return row[0] if row else None


def keep(db: sqlite3.Connection, kind: str, block: int, content: bytes = b"") -> None:
    db.execute("REPLACE INTO cache VALUES (?, ?, ?)", (block, kind, content))


def forget(db: sqlite3.Connection, kind: str, which: Iterable[int]) -> None:
    db.executemany("DELETE FROM cache WHERE block = ? AND kind = ?", [(block, kind) for block in which])


def forget_images(db: sqlite3.Connection, image_ids: Iterable[int]) -> None:
    db.executemany("DELETE FROM cache WHERE block = ?", {(key >> BLOCK_BITS,) for key in image_ids})
