"""One scanned scene or photo, and where its pixels lie on the ground."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from pyproj import Geod
from shapely.geometry.polygon import orient

from pwd_data.imagery import Frame, Georeference
from pwd_data.imagery.camera import ATTITUDE_ERROR, GPS_ERROR_M, Pose
from pwd_data.imagery.matching import Features
from pwd_data.trees.seams import EDGE_PX
from pwd_data.trees.sightings import Sightings
from pwd_data.trees.terrain import Terrain

FEATURE_SIDE = 800  # the longer side at which photos are matched
# The part of GPS error that a whole flight shares, which no alignment removes.
_GPS_BIAS_M = 2.0


class Located(NamedTuple):
    """Pixels on the ground."""

    lonlat: np.ndarray  # (n, 2)
    slopes: np.ndarray  # (n, 2): metres that each point moves east and north if it is one metre lower
    height_errors: np.ndarray  # (n,)


@dataclass(frozen=True)
class MapPlacement:
    georeference: Georeference

    @property
    def error_m(self) -> float:
        return self.georeference.accuracy_m

    def locate(self, pixels: np.ndarray) -> Located:
        return Located(self.georeference.to_lonlat(pixels), np.zeros(pixels.shape), np.zeros(len(pixels)))


@dataclass(frozen=True)
class PhotoPlacement:
    pose: Pose
    terrain: Terrain
    block: int | None = None  # the same for photos that were aligned with each other
    block_size: int = 1

    @property
    def error_m(self) -> float:
        """The error that all of the photo's pixels share. Alignment averages the errors of single photos."""
        own = math.hypot(GPS_ERROR_M, ATTITUDE_ERROR * (self.pose.height or 0))
        return math.hypot(_GPS_BIAS_M, own / math.sqrt(self.block_size))

    def locate(self, pixels: np.ndarray) -> Located:
        slopes = self.pose.offsets(pixels, 1.0)
        offsets = slopes * self.terrain.meet(slopes)[:, None]
        return Located(self.pose.shifted(offsets), slopes, self.terrain.at(offsets)[1])


Placement = MapPlacement | PhotoPlacement


@dataclass(frozen=True)
class View:
    """Everything is in the source's own upright pixels."""

    path: Path
    frame: Frame
    sightings: Sightings
    surveyed: shapely.Geometry  # the pixels that show ground
    placement: Placement | None = None
    pixel_m: tuple[float, float] | None = None
    colour: np.ndarray | None = None  # mean red, green and blue
    overview: bytes | None = None  # a small JPEG, for the page
    features: Features | None = None

    @property
    def size(self) -> tuple[int, int]:
        return self.frame.width, self.frame.height

    @cached_property
    def footprint(self) -> shapely.Geometry:
        """The surveyed ground in longitude and latitude; empty without a placement."""
        return self.on_ground(self.surveyed)

    @cached_property
    def cut_sides(self) -> np.ndarray:
        """How many of each sighting's sides lie on the edge of the picture or of its valid pixels."""
        shapely.prepare(self.surveyed)
        left, top, right, bottom = (self.sightings.boxes + np.array([-1, -1, 1, 1]) * EDGE_PX).T
        x, y = (left + right) / 2, (top + bottom) / 2
        return 4 - shapely.contains_xy(self.surveyed, [left, x, right, x], [y, top, y, bottom]).sum(axis=0)

    def on_ground(self, area: shapely.Geometry) -> shapely.Geometry:
        if (placement := self.placement) is None or area.is_empty:
            return shapely.Polygon()
        # Straight edges bend on hills and between projections.
        outline = shapely.segmentize(area, max(self.size) / 16)
        ground = shapely.transform(outline, lambda pixels: placement.locate(pixels).lonlat)
        return ground if ground.is_valid else ground.buffer(0)


def area_m2(area: shapely.Geometry) -> float:
    """Of polygons in longitude and latitude."""
    polygons = [part for part in shapely.get_parts(shapely.get_parts(area)) if isinstance(part, shapely.Polygon)]
    return sum(Geod(ellps="WGS84").geometry_area_perimeter(orient(part))[0] for part in polygons if part.area)
