"""Deciding which images a source gives, and which of them are in the dataset already."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from pwd_data.clipping import share_labels, usable_labels, were_looked_at
from pwd_data.dataset import Dataset
from pwd_data.dataset.entries import BoxEntry, ImageEntry, SceneEntry
from pwd_data.dataset.names import background_test
from pwd_data.formats import LabelOptions
from pwd_data.intake.adjusting import fit_into_area, thin_empty_tiles
from pwd_data.intake.earlier import Earlier, Version, find_earlier, version_of
from pwd_data.intake.limits import check_tiles, check_whole
from pwd_data.intake.naming import Namer, tile_file
from pwd_data.intake.options import ImageOptions, Settings
from pwd_data.intake.replacing import inherited_splits, keep_worked_on, refuse_losses
from pwd_data.intake.sources import Source, check_path
from pwd_data.labels import Annotation
from pwd_data.windows import Window, tile_windows


@dataclass
class Plan:
    source: Source
    settings: Settings
    annotation: Annotation | None
    entry: SceneEntry
    earlier: Earlier | None
    version: Version
    images: dict[Window, ImageEntry] = field(default_factory=dict)  # by window, in the scene's resampled pixels
    missing: list[Window] = field(default_factory=list)  # still to be written, row by row
    wishes: dict[str, str] = field(default_factory=dict)  # the split that each file's ground had before
    nodata_tiles: int = 0
    is_current: bool = False  # the dataset holds exactly this already

    def add_images(self, files: dict[Window, str]) -> None:
        bounds = self.source.bounds(list(files))
        self.entry.place, self.entry.accuracy, footprints = self.source.locate(bounds)
        checked = were_looked_at(self.annotation, bounds)
        extents = [
            (x, y, round(right - x, 6), round(bottom - y, 6)) for x, y, right, bottom in bounds.round(6).tolist()
        ]
        for (window, file), extent, seen, corners in zip(files.items(), extents, checked, footprints, strict=True):
            self.images[window] = ImageEntry(file, window.width, window.height, extent, seen, footprint=corners)
        self.missing = list(files)

    def add_tiles(self, windows: Sequence[Window]) -> None:
        scene, size = self.source.scene, self.settings.tile_size
        regular = min(size, scene.width), min(size, scene.height)
        self.add_images({window: tile_file(self.entry.folder, window, window[2:] == regular) for window in windows})

    def with_boxes(self, first: int = 0) -> list[ImageEntry]:
        """The images from the `first` on, each with its share of the labels."""
        labels, scale, images = self.entry.labels, self.source.scene.scale, list(self.images.values())[first:]
        if self.entry.kind == "whole" and scale == (1, 1) and len(self.images) == 1:
            shares = [[BoxEntry(index, label.box, 1.0, label.polygons) for index, label in enumerate(labels)]]
        else:
            shares = share_labels(labels, self.source.bounds(list(self.images)), scale, first)
        for image, shown in zip(images, shares, strict=True):
            image.boxes = shown
        return images


class Planner:
    def __init__(self, dataset: Dataset, options: ImageOptions, labels: LabelOptions, tiling: Settings | None) -> None:
        given = {"--label-field": labels.label_field, "--default-label": labels.default_label}
        self._naming = " ".join(f'{option} "{value}"' for option, value in given.items() if value) or None
        self.dataset, self.platform = dataset, options.platform
        self.kind = "tiled" if tiling else "whole"
        bands = options.bands and [int(band) for band in options.bands]
        self.stated = replace(tiling or Settings(), bands=bands, gsd=options.gsd, source_gsd=options.source_gsd)
        self._over = cache(lambda options: self.stated.over(Settings.from_json(options)))
        self.namer = Namer(dataset.db)
        self._has_scenes = bool(dataset.db.execute("SELECT 1 FROM scenes").fetchone())
        self._is_background = background_test(dataset.db)

    def read(self, source: Source) -> Plan:
        """A plan with the labels, and no images yet."""
        earlier = find_earlier(self.dataset.db, source.item.image, source.digest) if self._has_scenes else None
        settings = self._over(earlier.options) if earlier else self.stated
        source.settle(settings)
        annotation = source.item.read(source.scene.frame, source.native_gsd)
        if annotation and annotation.area:
            settings = replace(settings, has_area=True)
        naming = self._naming if annotation and annotation.is_layer else None
        if (settings.naming, settings.encoding) != (naming, source.item.encoding):
            settings = replace(settings, naming=naming, encoding=source.item.encoding)
        entry = self._entry(source, annotation, earlier)
        labels = version_of(entry.labels, entry.left_out, annotation is None)
        version = Version(version_of(entry.georeference, entry.given_split), labels)
        return Plan(source, settings, annotation, entry, earlier, version)

    def lay_out(self, plan: Plan) -> Plan:
        same_kind = plan.earlier if plan.earlier and plan.earlier.kind == self.kind else None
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
            check_path(annotation.file)
            entry.label_file = str(annotation.file)
            if entry.left_out and not entry.labels:
                annotation.area = ()  # something was marked, so the image is no negative
        return entry

    def _take_whole(self, plan: Plan, earlier: Earlier | None) -> None:
        width, height, path = plan.source.scene.width, plan.source.scene.height, plan.source.item.image
        check_whole(plan.source.scene, path)
        stored = earlier.files(self.dataset.db) if earlier else []
        file = stored[0] if stored else self.namer.whole_file(path)
        plan.entry.folder = file.partition("/")[0]
        plan.add_images({Window(0, 0, width, height): file})

    def _lay_tiles(self, plan: Plan, earlier: Earlier | None) -> None:
        width, height, path = plan.source.scene.width, plan.source.scene.height, plan.source.item.image
        size, overlap = plan.settings.tile_size, plan.settings.tile_overlap
        check_tiles(plan.source.scene, path, size, overlap, plan.entry.labels)
        plan.entry.folder = earlier.folder if earlier else self.namer.scene_folder(path)
        plan.add_tiles(tile_windows(width, height, size, overlap))
        if plan.annotation and plan.annotation.area:
            fit_into_area(plan, plan.annotation.area)
        if plan.settings.empty is not None:
            thin_empty_tiles(plan, plan.settings.empty, self._is_background)

    def _compare(self, plan: Plan) -> None:
        """Leave in `missing` only what the dataset lacks."""
        source, entry, earlier = plan.source, plan.entry, plan.earlier
        grid = self.kind == "tiled" and (plan.settings.tile_size, plan.settings.tile_overlap)
        scene = source.scene
        entry.pixels_version = version_of(
            source.digest, source.modified, scene.frame, scene.rendering, scene.scale, grid
        )
        images = [(window, image.checked, image.footprint) for window, image in plan.images.items()]
        plan.version = plan.version._replace(images=version_of(entry.platform, entry.gsd, images))
        if earlier:
            refuse_losses(self.dataset, plan, earlier)
            keep_worked_on(self.dataset, plan, earlier)
            plan.wishes = inherited_splits(self.dataset, plan, earlier)
        if earlier and earlier.pixels_version == entry.pixels_version:
            stored = earlier.files(self.dataset.db)
            intact = {file for file in stored if _has_content(self.dataset.root / "images" / file)}
            plan.is_current = earlier.labels_version == " ".join(plan.version) and len(intact) == len(stored)
            plan.missing = [] if plan.is_current else [w for w in plan.missing if plan.images[w].file not in intact]


def _has_content(image: Path) -> bool:
    """A power cut can leave a file that was written just before it empty."""
    try:
        return image.stat().st_size > 0
    except FileNotFoundError:
        return False
