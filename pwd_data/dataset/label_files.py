"""The YOLO label files of a dataset folder: one for each listed image."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from pwd_data.dataset import cache
from pwd_data.dataset.listing import Listing
from pwd_data.dataset.store import Dataset
from pwd_data.files import update_files
from pwd_data.formats import yolo


class LabelFiles:
    """The store vouches for those of a block until the block changes, so that they need not be opened."""

    def __init__(self, dataset: Dataset) -> None:
        self.db, self.folder = dataset.db, dataset.root / "labels"
        self.present = set(_files_under(self.folder))
        listed = self.db.execute("SELECT id, file FROM listed")
        lacking = {key >> cache.BLOCK_BITS for key, file in listed if _name(file) not in self.present}
        # Committed first, so that a file that a kill cuts short is not trusted.
        cache.forget(self.db, "yolo", lacking)
        self.db.commit()
        self.doubtful = {block for block in cache.blocks(self.db) if cache.recall(self.db, "yolo", block) is None}
        if self.doubtful:
            # Ultralytics trusts its cache while file sizes stay the same, as they do when a class id changes.
            for file in self.folder.glob("*.cache"):
                file.unlink()

    def write(self, block: int, listings: Iterable[Listing]) -> None:
        if block not in self.doubtful:
            return
        contents = {
            _name(image.file): content
            for listing in listings
            for image, content in zip(listing.images, yolo.label_files(listing), strict=True)
        }
        for folder in {name.partition("/")[0] for name in contents}:
            (self.folder / folder).mkdir(parents=True, exist_ok=True)
        for name, content in contents.items():
            if name in self.present:
                update_files({self.folder / name: [content]})
            else:  # no list names it yet, so it can do without the cost of a Path and a rename
                with open(f"{self.folder}/{name}", "wb") as file:  # noqa: PTH123
                    file.write(content)
        cache.keep(self.db, "yolo", block)

    def remove_unlisted(self) -> None:
        for (file,) in self.db.execute(
            "SELECT file FROM images WHERE NOT checked OR split IS NULL OR split = 'border'"
        ):
            if _name(file) in self.present:
                (self.folder / _name(file)).unlink()


def _name(image_file: str) -> str:
    return image_file.removesuffix(".jpg") + ".txt"


def _files_under(folder: Path) -> Iterator[str]:
    with contextlib.suppress(FileNotFoundError):
        for entry in os.scandir(folder):
            if entry.is_dir():
                yield from (f"{entry.name}/{name}" for name in os.listdir(entry))  # noqa: PTH208
