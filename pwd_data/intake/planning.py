"""Deciding which images a source gives, and which of them are in the dataset already."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pwd_data import boxes
from pwd_data.clipping import share_labels, usable_labels, were_looked_at
from pwd_data.dataset import Dataset
from pwd_data.dataset.writing import ImageEntry, SceneEntry
from pwd_data.errors import InputError
from pwd_data.intake.earlier import Earlier, find_earlier, version_of
from pwd_data.intake.naming import Namer, tile_file
from pwd_data.intake.options import ImageOptions, Settings
from pwd_data.intake.replacing import inherited_splits, keep_worked_on, refuse_losses
from pwd_data.intake.sources import Source
from pwd_data.labels import Annotation
from pwd_data.stages import is_background, name_key, tidy_name
from pwd_data.windows import Window, tile_origins, tile_windows

MAX_TILES_PER_SCENE = 1_000_000
MAX_WHOLE_SIDE, MAX_WHOLE_PIXELS = 65_500, 200_000_000  # a JPEG's own limit, and what is sane to decode at once


@dataclass
class Plan:
    source: Source
    settings: Settings
    annotation: Annotation | None
    entry: SceneEntry
    earlier: Earlier | None
    images: dict[Window, ImageEntry] = field(default_factory=dict)  # by window, in the scene's resampled pixels
    missing: list[Window] = field(default_factory=list)  # still to be written, row by row
    wishes: dict[str, str] = field(default_factory=dict)  # the split that each file's ground had before
    labels_version: str = ""
    is_current: bool = False  # the dataset holds exactly this already

    def add_images(self, files: dict[Window, str]) -> None:
        bounds = self.source.bounds(list(files))
        self.entry.place, self.entry.accuracy, footprints = self.source.locate(bounds)
        checked = were_looked_at(self.annotation, bounds).tolist()
        extents = np.hstack([bounds[:, :2], boxes.sides(bounds)]).round(6).tolist()
        for (window, file), extent, seen, corners in zip(files.items(), extents, checked, footprints, strict=True):
            self.images[window] = ImageEntry(file, window.width, window.height, tuple(extent), seen, footprint=corners)
        self.missing = list(files)

    def add_tiles(self, windows: Sequence[Window]) -> None:
        self.add_images({window: tile_file(self.entry.folder, window) for window in windows})


class Planner:
    def __init__(self, dataset: Dataset, options: ImageOptions, tiling: Settings | None) -> None:
        self.dataset, self.platform = dataset, tidy_name(options.platform or "").casefold()
        self.kind = "tiled" if tiling else "whole"
        bands = options.bands and [int(band) for band in options.bands]
        self.stated = replace(tiling or Settings(), bands=bands, gsd=options.gsd, source_gsd=options.source_gsd)
        self.namer = Namer(dataset.db)
        self.background = dict(dataset.db.execute("SELECT key, background FROM names"))

    def plan(self, source: Source) -> Plan:
        earlier = find_earlier(self.dataset.db, source.item.image, source.digest)
        settings = self.stated.over(earlier.settings) if earlier else self.stated
        source.settle(settings)
        annotation = source.item.read(source.scene.frame, source.native_gsd)
        if annotation and annotation.area:
            settings = replace(settings, has_area=True)
        plan = Plan(source, settings, annotation, self._entry(source, annotation, earlier), earlier)
        same_kind = earlier if earlier and earlier.kind == self.kind else None
        if self.kind == "tiled":
            self._lay_tiles(plan, same_kind)
        else:
            self._take_whole(plan, same_kind)
        self._compare(plan)
        return plan

    def _entry(self, source: Source, annotation: Annotation | None, earlier: Earlier | None) -> SceneEntry:
        scene, frame = source.scene, source.scene.frame
        known = earlier.platform if earlier and earlier.platform != "unknown" else None
        platform = self.platform or known or source.likely_platform
        entry = SceneEntry(str(source.item.image), self.kind, "", frame.width, frame.height, platform, scene.gsd)
        entry.rendering, entry.georeference = scene.rendering, frame.georeference
        entry.given_split = source.item.split or (earlier.given_split if earlier else source.folder_split)
        entry.digest = source.digest
        if annotation:
            entry.labels, entry.left_out = usable_labels(annotation, frame.width, frame.height)
            entry.label_file = str(annotation.file)
        return entry

    def _take_whole(self, plan: Plan, earlier: Earlier | None) -> None:
        width, height, path = plan.source.scene.width, plan.source.scene.height, plan.source.item.image
        if max(width, height) > MAX_WHOLE_SIDE or width * height > MAX_WHOLE_PIXELS:
            raise InputError(path, f"{width}×{height} pixels is too large to add uncut", "Use `pwd-data tile`.")
        stored = earlier.files(self.dataset.db) if earlier else []
        file = stored[0] if stored else self.namer.whole_file(path)
        plan.entry.folder = file.partition("/")[0]
        plan.add_images({Window(0, 0, width, height): file})

    def _lay_tiles(self, plan: Plan, earlier: Earlier | None) -> None:
        width, height, path = plan.source.scene.width, plan.source.scene.height, plan.source.item.image
        size, overlap = plan.settings.tile_size, plan.settings.tile_overlap
        columns, rows = (len(tile_origins(side, size, overlap)) for side in (width, height))
        if columns * rows > MAX_TILES_PER_SCENE:
            cause = f"it would give {columns * rows:,} tiles, past the limit of {MAX_TILES_PER_SCENE:,} for one scene"
            raise InputError(path, cause, "Use a larger --size or a smaller --overlap.")
        plan.entry.folder = earlier.folder if earlier else self.namer.scene_folder(path)
        plan.add_tiles(tile_windows(width, height, size, overlap))
        if plan.settings.empty is not None:
            self._thin_empty_tiles(plan, plan.settings.empty)

    def _thin_empty_tiles(self, plan: Plan, share: float) -> None:
        """Keep only `share` of the checked tiles without targets, those with confusers first."""
        windows, labels = list(plan.images), plan.entry.labels
        shown = dict(zip(windows, share_labels(labels, plan.source.bounds(windows), (1, 1)), strict=True))
        is_target = [not self.background.get(name_key(label.name), is_background(label.name)) for label in labels]
        empty = [w for w in windows if plan.images[w].checked and not any(is_target[box.label] for box in shown[w])]
        empty.sort(key=lambda window: (not shown[window], zlib.crc32(plan.images[window].file.encode())))
        for window in empty[round(share * len(empty)) :]:
            del plan.images[window]
        plan.missing = list(plan.images)

    def _compare(self, plan: Plan) -> None:
        """Leave in `missing` only what the dataset lacks."""
        source, entry, earlier = plan.source, plan.entry, plan.earlier
        grid = self.kind == "tiled" and (plan.settings.tile_size, plan.settings.tile_overlap)
        scene = source.scene
        entry.pixels_version = version_of(
            source.digest, source.modified, scene.frame, scene.rendering, scene.scale, grid
        )
        images = [
            (w, i.checked, None if i.footprint is None else i.footprint.tobytes()) for w, i in plan.images.items()
        ]
        plan.labels_version = version_of(
            entry.labels, entry.left_out, entry.platform, entry.given_split, entry.gsd, images
        )
        if earlier:
            refuse_losses(self.dataset, plan, earlier)
            keep_worked_on(self.dataset, plan, earlier)
            plan.wishes = inherited_splits(self.dataset, plan, earlier)
        if earlier and earlier.pixels_version == entry.pixels_version:
            stored = earlier.files(self.dataset.db)
            intact = {file for file in stored if (self.dataset.root / "images" / file).exists()}
            plan.is_current = earlier.labels_version == plan.labels_version and len(intact) == len(stored)
            plan.missing = [] if plan.is_current else [w for w in plan.missing if plan.images[w].file not in intact]
