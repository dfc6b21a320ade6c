"""Opening an input: its pixels' description, its place on the ground and its fingerprint."""

import hashlib
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from pwd_data import boxes
from pwd_data.errors import InputError, those_that_work
from pwd_data.files import write_atomically
from pwd_data.formats import Input
from pwd_data.formats.folders import MAP_SUFFIXES
from pwd_data.imagery import Scene, open_scene
from pwd_data.imagery.photo import Photo
from pwd_data.imagery.pose import Pose, PoseReader
from pwd_data.intake.earlier import version_of
from pwd_data.intake.options import Settings
from pwd_data.progress import track
from pwd_data.windows import MIN_TILE_SIZE, Window
from pwd_data.workers import Pool

# Survey drones resolve about 3 to 15 cm; the sharpest satellites, 30 cm.
SATELLITE_FROM_M = 0.25
_NOT_TEXT = re.compile("[\ud800-\udfff]")
_PROBES, _PROBE_BYTES = 16, 16_384


@dataclass
class Source:
    item: Input
    scene: Scene
    digest: str
    modified: int
    pose: Pose | None = None
    folder_split: str | None = None  # it comes from a folder such as test/ that is added to an existing dataset

    def settle(self, settings: Settings) -> None:
        """Choose the bands and the resolution."""
        if settings.bands and self.scene.rendering.reason != "--bands":
            self.scene = open_scene(self.scene.path, settings.bands)
        scene, known = self.scene, settings.source_gsd or (self.pose.gsd if self.pose else None)
        if scene.source_pixel_m is None and known:
            scene.source_pixel_m = (known, known)
        if settings.gsd:
            scene.resample(settings.gsd)
            if max(scene.width, scene.height) < MIN_TILE_SIZE and scene.scale[0] > 2:
                cause = f"at {settings.gsd:g} m a pixel it would shrink to {scene.width}×{scene.height} pixels"
                raise InputError(self.item.image, cause, "Give --gsd in metres: 3 cm is 0.03.")

    @property
    def native_gsd(self) -> float | None:
        return math.sqrt(math.prod(self.scene.source_pixel_m)) if self.scene.source_pixel_m else None

    @property
    def likely_platform(self) -> str:
        if self.pose or self.native_gsd is None:
            return "uav" if self.pose else "unknown"
        return "satellite" if self.native_gsd >= SATELLITE_FROM_M else "uav"

    def bounds(self, windows: Sequence[Window]) -> np.ndarray:
        """Windows of the resampled scene as boxes of source pixels."""
        return boxes.as_boxes([window.box for window in windows]) * (self.scene.scale * 2)

    def locate(self, windows: np.ndarray) -> tuple[str | None, float | None, list[np.ndarray | None]]:
        """The place, accuracy and footprints of boxes of source pixels, as the store keeps them."""
        place = self.scene.frame.georeference
        if not place and self.pose:
            return "earth", self.pose.accuracy_m, list(self.pose.footprints(windows))
        if not place:
            return None, None, [None] * len(windows)
        corners = boxes.corners(windows)
        if place.crs:
            # The corners of a map projection's rectangle can lie off the Earth.
            return "earth", place.accuracy_m, list(np.nan_to_num(place.to_lonlat(corners), posinf=0, neginf=0))
        pixel = np.linalg.norm(np.diff(place.to_map([(0, 0), (1, 0)]), axis=0))
        return "grid", float(20 * pixel), list(place.to_map(corners))  # in unknown units, allow for half a crown


def open_sources(
    items: Sequence[Input],
    bands: Sequence[int] | None,
    poses: PoseReader,
    scratch: Path,
    pool: Pool,
    problems: list[InputError],
) -> list[Source]:
    opening = partial(_open, bands=bands)
    # Opening a deep raster samples its pixels. A photo's header is read sooner than it is handed over.
    rasters = [item.image for item in items if item.image.suffix.lower() in MAP_SUFFIXES]
    under_way = {path: pool.executor.submit(opening, path) for path in rasters if len(rasters) > 1}

    def open_source(item: Input) -> Source:
        if item.embedded:
            return Source(item, *_open_embedded(item, bands, scratch))
        return Source(item, *(under_way[item.image].result() if item.image in under_way else opening(item.image)))

    sources = those_that_work(open_source, track(items, "Opening", len(items)), problems)
    photos = {
        s.scene.path: s
        for s in sources
        if isinstance(s.scene, Photo) and (s.scene.has_tags or poses.options.pos) and not s.scene.frame.georeference
    }
    for path, pose in poses.read_all({path: s.scene.frame for path, s in photos.items()}, pool.executor).items():
        photos[path].pose = pose
    return sources


def _open(path: Path, bands: Sequence[int] | None) -> tuple[Scene, str, int]:
    check_path(path)
    scene = open_scene(path, bands)
    digests, times = zip(*map(_fingerprint, scene.files), strict=True)
    return scene, digests[0] if len(digests) == 1 else version_of(digests), sum(times)


def _open_embedded(item: Input, bands: Sequence[int] | None, scratch: Path) -> tuple[Scene, str, int]:
    check_path(item.image)
    path = scratch / f"embedded-{hashlib.sha256(bytes(item.image)).hexdigest()}"
    write_atomically(path, item.image_bytes())
    try:
        return *_open(path, bands)[:2], item.image.stat().st_mtime_ns
    except InputError as error:
        raise InputError(item.image, error.cause, error.remedy) from error


def check_path(path: Path) -> None:
    if _NOT_TEXT.search(str(path)):  # as when an archive from Chinese Windows is unpacked on Linux
        raise InputError(path, "its path is not valid text", "Rename it, or unpack it again with its encoding named.")


def _fingerprint(path: Path) -> tuple[str, int]:
    """A digest that is equal for copies, and the time of change. Of a large file, only samples are read."""
    with path.open("rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        size = status.st_size
        digest = hashlib.sha256(str(size).encode())
        if size <= _PROBES * _PROBE_BYTES:
            digest.update(file.read(size))
        else:
            for probe in range(_PROBES):
                file.seek(probe * (size - _PROBE_BYTES) // (_PROBES - 1))
                digest.update(file.read(_PROBE_BYTES))
    return digest.hexdigest()[:32], status.st_mtime_ns
