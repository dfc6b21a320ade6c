"""Georeferenced images, and what a layer's geometries are in their pixels."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import shapely
from pyproj import Transformer
from pyproj.exceptions import ProjError

from pwd_data.errors import InputError
from pwd_data.formats.drawing import corners
from pwd_data.formats.gis.layer import Layer
from pwd_data.imagery import Frame, Georeference, read_frame
from pwd_data.imagery.datums import REPROJECT, datum_name, lacks_shift

# For one scene: the indices of the features on it, and their geometries in its pixels.
Hits = tuple[np.ndarray, np.ndarray]


def reproject(geometries: np.ndarray, source: str | None, target: str | None) -> np.ndarray:
    """Where either has no CRS, both are taken to share one grid."""
    if source is None or target is None or source == target:
        return geometries
    transformer = Transformer.from_crs(source, target, always_xy=True)
    return shapely.transform(geometries, lambda xy: _finite(np.column_stack(transformer.transform(*xy.T))))


def _finite(coordinates: np.ndarray) -> np.ndarray:
    """A point that has no place in the other CRS goes far from any scene."""
    return np.nan_to_num(coordinates, nan=1e15, posinf=1e15, neginf=1e15)


class Scenes:
    """Reads each header at most once."""

    def __init__(self) -> None:
        self._frames: dict[Path, Frame | None] = {}

    def frame(self, image: Path) -> Frame | None:
        if image not in self._frames:
            self._frames[image] = None
            with suppress(InputError):  # adding the image reports it
                self._frames[image] = read_frame(image)
        return self._frames[image]

    def placed(self, images: Iterable[Path]) -> Iterator[tuple[Path, Frame, Georeference]]:
        for image in images:
            if (frame := self.frame(image)) and frame.georeference:
                yield image, frame, frame.georeference

    def share_covered(self, image: Path, other: Path) -> float:
        """How much of one georeferenced image the other covers."""
        (first, crs), (second, other_crs) = (
            (shapely.Polygon(place.to_map(corners((0, 0, frame.width, frame.height)))), place.crs)
            for _, frame, place in self.placed((image, other))
        )
        return first.intersection(reproject(np.array([second]), other_crs, crs)[0]).area / first.area

    def overlay(self, file: Path, layer: Layer, images: list[Path], reach_m: float = 0) -> dict[Path, Hits]:
        """What falls on each scene. A point does so if it is within `reach_m`."""
        try:
            for _, _, place in self.placed(images):
                if layer.crs and place.crs and lacks_shift(layer.crs, place.crs, *place.to_lonlat((0, 0))):
                    cause = f"no shift is known from its datum, {datum_name(layer.crs)}, to the scene's"
                    raise InputError(file, cause, REPROJECT)
            hits = self._overlay(layer.geometries, layer.crs, images, reach_m)
            if layer.axes_known:
                return hits
            turned = shapely.transform(layer.geometries, lambda xy: xy[:, ::-1])
            swapped = self._overlay(turned, layer.crs, images, reach_m)
        except ProjError as error:
            raise InputError(file, "no way leads from its CRS to the scene's", REPROJECT) from error
        if hits and swapped:
            cause = "either of X and Y could be the easting"
            raise InputError(file, cause, "Name the columns easting and northing, or longitude and latitude.")
        return hits or swapped

    def _overlay(self, geometries: np.ndarray, crs: str | None, images: list[Path], reach_m: float) -> dict[Path, Hits]:
        by_crs = defaultdict(list)
        for scene in self.placed(images):
            by_crs[scene[2].crs].append(scene)
        hits = {}
        for scene_crs, scenes in by_crs.items():
            moved = reproject(geometries, crs, scene_crs)
            tree = shapely.STRtree(moved)
            for image, frame, place in scenes:
                pixel = place.pixel_size_m(frame.width / 2, frame.height / 2) if reach_m else None
                across, down = (reach_m / side for side in pixel) if pixel and min(pixel) > 0 else (0, 0)
                wider = (-across, -down, frame.width + across, frame.height + down)
                near = np.sort(tree.query(shapely.Polygon(place.to_map(corners(wider)))))
                shapes = shapely.transform(moved[near], place.to_pixels)
                # Neighbouring sheets share an edge, and a crown that ends on it is not on both.
                inner = shapely.box(1e-3, 1e-3, frame.width - 1e-3, frame.height - 1e-3)
                is_point = shapely.get_dimensions(shapes) == 0
                on_it = shapely.intersects(shapes, np.where(is_point, shapely.box(*wider), inner))
                if on_it.any():
                    hits[image] = near[on_it], shapes[on_it]
        return hits
