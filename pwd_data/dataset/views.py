"""The YOLO and COCO files of a dataset folder, written from the store."""

import contextlib
import os
import zlib
from collections.abc import Iterator
from pathlib import Path

from pwd_data.dataset.records import SPLITS, Sample
from pwd_data.dataset.store import Dataset
from pwd_data.files import write_atomically
from pwd_data.formats import coco, yolo


def write_views(dataset: Dataset) -> None:
    """Bring every view up to date, touching only the files that differ."""
    class_names = dataset.class_names()
    label_files = _LabelFiles(dataset)
    for split in SPLITS:
        samples = dataset.samples(split)
        for sample in samples:
            label_files.write(sample)
        _write(dataset.root / f"{split}.txt", "".join(f"./images/{sample.file}\n" for sample in samples).encode())
        _write(dataset.root / "annotations" / f"instances_{split}.json", coco.instances_json(samples, class_names))
        _write(dataset.root / "annotations" / f"captions_{split}.json", coco.captions_json(samples))
    label_files.finish()
    _write(dataset.root / "data.yaml", yolo.data_yaml(class_names, {s: f"{s}.txt" for s in SPLITS}).encode())


def _write(path: Path, content: bytes) -> None:
    if not (path.exists() and path.stat().st_size == len(content) and path.read_bytes() == content):
        write_atomically(path, content)


class _LabelFiles:
    """One small file per listed image. The store remembers what each holds, so that unchanged ones are not opened."""

    def __init__(self, dataset: Dataset) -> None:
        self.db, self.folder = dataset.db, dataset.root / "labels"
        self.present = set(_files_under(self.folder))
        rows = self.db.execute("SELECT id, file, view_digest FROM images WHERE view_digest IS NOT NULL")
        self.earlier = {image_id: (file, digest) for image_id, file, digest in rows}
        self.changes: list[tuple[int | None, int]] = []
        self.made_folders: set[str] = set()

    def write(self, sample: Sample) -> None:
        content, name = yolo.label_text(sample).encode(), _label_name(sample.file)
        digest = zlib.crc32(content)
        if self.earlier.pop(sample.id, None) == (sample.file, digest) and name in self.present:
            return
        if (folder := name.rpartition("/")[0]) not in self.made_folders:
            (self.folder / folder).mkdir(parents=True, exist_ok=True)
            self.made_folders.add(folder)
        # A write cut short is made good by the next command, because its digest is committed only afterwards.
        (self.folder / name).write_bytes(content)
        self.changes.append((digest, sample.id))

    def finish(self) -> None:
        for image_id, (file, _) in self.earlier.items():
            (self.folder / _label_name(file)).unlink(missing_ok=True)
            self.changes.append((None, image_id))
        self.db.executemany("UPDATE images SET view_digest = ? WHERE id = ?", self.changes)
        if self.changes:
            # Ultralytics trusts its cache while file sizes stay the same, as they do when a class id changes.
            for cache in self.folder.glob("*.cache"):
                cache.unlink()


def _label_name(image_file: str) -> str:
    return image_file.removesuffix(".jpg") + ".txt"


def _files_under(folder: Path) -> Iterator[str]:
    with contextlib.suppress(FileNotFoundError):
        for entry in os.scandir(folder):
            if entry.is_dir():
                yield from (f"{entry.name}/{file.name}" for file in os.scandir(entry))
