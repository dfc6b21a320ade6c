"""The YOLO and COCO files of a dataset folder, written from the store. Only blocks that changed are worked out."""

import contextlib
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

import orjson

from pwd_data.dataset import cache
from pwd_data.dataset.label_files import LabelFiles
from pwd_data.dataset.listing import read_listings
from pwd_data.dataset.records import SPLITS
from pwd_data.dataset.store import Dataset
from pwd_data.files import update_files
from pwd_data.formats import yolo
from pwd_data.formats.coco_writing import Lines, captions_file, instances_file, lines_of


def write_views(dataset: Dataset) -> None:
    """Bring every view up to date, touching only the files that differ. The store must be committed."""
    root, class_names = dataset.root, dataset.class_names()
    coco_files = {
        split: [root / "annotations" / f"{kind}_{split}.json" for kind in ("instances", "captions")] for split in SPLITS
    }
    label_files = LabelFiles(dataset)
    blocks = list(_lines_by_block(dataset, [file for pair in coco_files.values() for file in pair], label_files))
    contents = {root / "data.yaml": [yolo.data_yaml(class_names, {s: f"{s}.txt" for s in SPLITS}).encode()]}
    for (split, (instances, captions)), *lines in zip(coco_files.items(), *blocks, strict=True):
        files = dataset.db.execute("SELECT file FROM listed WHERE split = ? ORDER BY id", (split,))
        contents[root / f"{split}.txt"] = ["".join([f"./images/{file}\n" for (file,) in files]).encode()]
        contents[instances], contents[captions] = instances_file(lines, class_names), captions_file(lines)
    # All at once, since a new train list beside an old val list would leak.
    update_files(contents)
    label_files.remove_unlisted()


def _lines_by_block(dataset: Dataset, files: list[Path], label_files: LabelFiles) -> Iterator[list[Lines]]:
    """Each block's lines for each split: from the files as they are, where the store vouches for them."""
    db = dataset.db
    expected = {block: orjson.loads(cache.recall(db, "coco", block) or "[]") for block in cache.blocks(db)}
    found = _find_lines(files, {checksum for block in expected.values() for split in block for checksum in split})
    for block, checksums in expected.items():
        is_intact = checksums and all(checksum in found for split in checksums for checksum in split)
        listings = [] if is_intact and block not in label_files.doubtful else list(read_listings(dataset, block))
        label_files.write(block, listings)
        if is_intact:
            yield [Lines(*(found[checksum] for checksum in split)) for split in checksums]
        else:
            lines = [lines_of(listing) for listing in listings]
            cache.keep(db, "coco", block, orjson.dumps([list(map(_checksum, split)) for split in lines]))
            yield lines


def _find_lines(files: list[Path], wanted: Collection[int]) -> dict[int, bytes]:
    found = {_checksum(b""): b""}
    for path in files if wanted else ():
        with contextlib.suppress(FileNotFoundError), path.open("rb", buffering=2**22) as file:
            lines = (line.rstrip(b",\n") for line in file)
            found |= {checksum: line for line in lines if (checksum := _checksum(line)) in wanted}
    return found


def _checksum(line: bytes) -> int:
    return len(line) << 32 | zlib.crc32(line)
