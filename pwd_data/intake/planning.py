"""Deciding which images a source gives, and which of them are in the dataset already."""

import hashlib
import logging
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pwd_data import boxes
from pwd_data.dataset import Dataset
from pwd_data.dataset.writing import ImageEntry, SceneEntry
from pwd_data.errors import InputError
from pwd_data.intake.clipping import share_labels, usable_labels, were_looked_at
from pwd_data.intake.naming import Namer
from pwd_data.intake.options import ImageOptions, Tiling
from pwd_data.intake.sources import Source
from pwd_data.labels import Annotation, Label
from pwd_data.stages import is_background, name_key, tidy_name
from pwd_data.windows import Window, tile_origins, tile_windows

MAX_TILES_PER_SCENE = 1_000_000
MAX_WHOLE_SIDE, MAX_WHOLE_PIXELS = 65_500, 200_000_000  # a JPEG's own limit, and what is sane to decode at once

log = logging.getLogger(__name__)


class Earlier(NamedTuple):
    """A scene as an earlier command stored it."""

    id: int
    source: str
    kind: str
    folder: str
    platform: str
    label_file: str | None
    pixels_version: str
    labels_version: str


@dataclass
class Plan:
    source: Source
    entry: SceneEntry
    images: dict[Window, ImageEntry]  # row by row, in the scene's resampled pixels
    missing: list[Window]  # still to be written
    earlier: Earlier | None
    is_current: bool  # the dataset holds exactly this already


class Planner:
    def __init__(self, dataset: Dataset, options: ImageOptions, tiling: Tiling | None) -> None:
        self.dataset, self.options, self.tiling = dataset, options, tiling
        self.kind = "tiled" if tiling else "whole"
        self.namer = Namer(dataset.db)
        self.background = dict(dataset.db.execute("SELECT key, background FROM names"))

    def plan(self, source: Source) -> Plan:
        source.settle_resolution(self.options)
        scene, path = source.scene, source.item.image
        earlier = self._find_earlier(source)
        annotation = source.item.read(scene.frame, source.native_gsd)
        if annotation is None and earlier and earlier.label_file and Path(earlier.label_file).exists():
            cause = f"it is in the dataset with labels from {earlier.label_file}, and this command gives it none"
            raise InputError(path, cause, "Name them again with --labels; the dataset keeps what it has.")
        files = self._files(source, earlier)
        entry = self._entry(source, annotation, earlier, folder=next(iter(files.values())).partition("/")[0])
        bounds = boxes.as_boxes([window.box for window in files]) * (*scene.scale, *scene.scale)
        entry.place, entry.accuracy, footprints = source.locate(bounds)
        checked = were_looked_at(annotation, bounds)
        extents = np.hstack([bounds[:, :2], boxes.sides(bounds)]).round(6).tolist()
        images = {
            window: ImageEntry(file, window.width, window.height, tuple(extent), bool(seen), footprint=footprint)
            for (window, file), extent, seen, footprint in zip(files.items(), extents, checked, footprints, strict=True)
        }
        if self.tiling and self.tiling.empty < 1:
            for window in self._surplus(entry, list(images), bounds, checked, self.tiling.empty):
                del images[window]

        grid = self.tiling and (self.tiling.size, self.tiling.overlap)
        entry.pixels_version = _version(source.digest, source.modified, scene.frame, scene.rendering, scene.scale, grid)
        entry.labels_version = _version(
            *(
                entry.source,
                entry.label_file,
                entry.labels,
                entry.left_out,
                entry.platform,
                entry.given_split,
                entry.gsd,
            ),
            *(
                checked.tolist(),
                list(images),
                [None if corners is None else corners.tolist() for corners in footprints],
            ),
        )
        if not earlier or earlier.pixels_version != entry.pixels_version:
            return Plan(source, entry, images, list(images), earlier, is_current=False)
        stored = self._stored_files(earlier)
        intact = {file for file in stored if (self.dataset.root / "images" / file).exists()}
        is_current = earlier.labels_version == entry.labels_version and len(intact) == len(stored)
        missing = [] if is_current else [window for window, image in images.items() if image.file not in intact]
        return Plan(source, entry, images, missing, earlier, is_current)

    def _find_earlier(self, source: Source) -> Earlier | None:
        """By path, or else by content if the file has moved: otherwise a moved survey would be added twice."""
        select = f"SELECT {', '.join(Earlier._fields)} FROM scenes WHERE"
        db, path = self.dataset.db, str(source.item.image)
        if row := db.execute(f"{select} source = ?", (path,)).fetchone():
            return Earlier(*row)
        for row in db.execute(f"{select} digest = ? LIMIT 8", (source.digest,)).fetchall():
            if not Path(row[1]).exists():
                db.execute("UPDATE scenes SET source = ? WHERE id = ?", (path, row[0]))
                return Earlier(*row)
        return None

    def _stored_files(self, earlier: Earlier) -> list[str]:
        return [
            file for (file,) in self.dataset.db.execute("SELECT file FROM images WHERE scene_id = ?", (earlier.id,))
        ]

    def _files(self, source: Source, earlier: Earlier | None) -> dict[Window, str]:
        width, height, path = source.scene.width, source.scene.height, source.item.image
        earlier = earlier if earlier and earlier.kind == self.kind else None
        if self.tiling is None:
            if max(width, height) > MAX_WHOLE_SIDE or width * height > MAX_WHOLE_PIXELS:
                raise InputError(path, f"{width}×{height} pixels is too large to add uncut", "Use `pwd-data tile`.")
            stored = self._stored_files(earlier) if earlier else []
            return {Window(0, 0, width, height): stored[0] if stored else self.namer.whole_file(path)}
        size, overlap = self.tiling.size, self.tiling.overlap
        if (
            tiles := len(tile_origins(width, size, overlap)) * len(tile_origins(height, size, overlap))
        ) > MAX_TILES_PER_SCENE:
            cause = f"it would give {tiles:,} tiles, past the limit of {MAX_TILES_PER_SCENE:,} for one scene"
            raise InputError(path, cause, "Use a larger --size or a smaller --overlap.")
        folder = earlier.folder if earlier else self.namer.scene_folder(path)
        return {w: f"{folder}/{folder}_x{w.x:05}_y{w.y:05}.jpg" for w in tile_windows(width, height, size, overlap)}

    def _entry(self, source: Source, annotation: Annotation | None, earlier: Earlier | None, folder: str) -> SceneEntry:
        scene, frame = source.scene, source.scene.frame
        stated = tidy_name(self.options.platform or "").casefold()
        platform = stated or (earlier.platform if earlier and earlier.platform != "unknown" else source.likely_platform)
        entry = SceneEntry(str(source.item.image), self.kind, folder, frame.width, frame.height, platform, scene.gsd)
        entry.rendering, entry.georeference = scene.rendering, frame.georeference
        entry.given_split, entry.digest = source.item.split, source.digest
        if annotation:
            entry.labels, entry.left_out = usable_labels(annotation, frame.width, frame.height)
            entry.label_file, entry.class_order = str(annotation.file), annotation.class_order
        return entry

    def _is_target(self, label: Label) -> bool:
        return not self.background.get(name_key(label.name), is_background(label.name))

    def _surplus(
        self, entry: SceneEntry, windows: list[Window], bounds: np.ndarray, checked: np.ndarray, share: float
    ) -> list[Window]:
        """The checked tiles without targets beyond the `share` that is kept. Those with confusers are kept first."""
        shown = share_labels(entry.labels, bounds, (1, 1))
        order = np.random.default_rng(zlib.crc32(entry.folder.encode())).permutation(len(windows)).tolist()
        empty = [i for i in order if checked[i] and not any(self._is_target(entry.labels[b.label]) for b in shown[i])]
        empty.sort(key=lambda index: not shown[index])
        return [windows[index] for index in empty[round(share * len(empty)) :]]


def _version(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:32]
