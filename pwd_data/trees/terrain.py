"""The ground under one photo: flat, from a DEM, or from the points that overlapping photos measured."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pwd_data.errors import InputError
from pwd_data.imagery.camera import HEIGHT_ERROR_SHARE, Pose

_NODES = 65
# Valleys lie further out than the footprint on level ground.
_REACH_MARGIN = 1.6
# A DEM of bare ground lies a tree's height below the crowns.
_DEM_ERROR_M = 8.0


@dataclass(frozen=True)
class Terrain:
    """Square grids centred under the camera, rows from south to north."""

    reach: float  # metres from the centre to the outermost nodes
    drops: np.ndarray  # metres below the camera
    errors: np.ndarray  # of the drops

    @classmethod
    def flat(cls, pose: Pose) -> "Terrain":
        drops = np.full((2, 2), pose.height, np.float32)
        return cls(_reach(pose), drops, drops * HEIGHT_ERROR_SHARE)

    @classmethod
    def from_dem(cls, dem: Path, pose: Pose) -> "Terrain":
        """The DEM's relief, with the ground straight down at the pose's height. Gaps are level with that ground."""
        flat = cls.flat(pose)
        elevations = _read_dem(dem, pose, flat.reach)
        relief = elevations - elevations[_NODES // 2, _NODES // 2]
        errors = np.where(np.isnan(relief), max(_DEM_ERROR_M, flat.errors.max()), np.float32(_DEM_ERROR_M))
        return cls(flat.reach, flat.drops[0, 0] - np.nan_to_num(relief), errors)

    @staticmethod
    def elevation_below(dem: Path, pose: Pose) -> float | None:
        """None outside the DEM."""
        elevation = float(_read_dem(dem, pose, _NODES)[_NODES // 2, _NODES // 2])
        return None if math.isnan(elevation) else elevation

    @property
    def nodes(self) -> np.ndarray:
        """(rows, columns, 2) metres east and north of the camera, on a grid fine enough for hills."""
        steps = np.linspace(-self.reach, self.reach, _NODES)
        return np.stack(np.meshgrid(steps, steps), axis=-1)

    def at(self, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The drop and its error at (..., 2) metres east and north of the camera."""
        return self._sample(self.drops, offsets), self._sample(self.errors, offsets)

    def meet(self, slopes: np.ndarray) -> np.ndarray:
        """How far below the camera rays meet the ground that go (..., 2) metres sideways for each metre down."""
        low, high = (np.full(slopes.shape[:-1], float(drop)) for drop in (self.drops.min(), self.drops.max()))
        while np.any(high - low > 0.005):
            middle = (low + high) / 2
            is_above = middle < self._sample(self.drops, slopes * middle[..., None])
            low, high = np.where(is_above, middle, low), np.where(is_above, high, middle)
        return np.maximum((low + high) / 2, 1.0)

    def _sample(self, grid: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        last = len(grid) - 1
        place = np.clip((offsets / self.reach + 1) / 2, 0, 1) * last
        cell = np.minimum(place.astype(int), last - 1)
        (column, row), (east, north) = np.moveaxis(cell, -1, 0), np.moveaxis(place - cell, -1, 0)
        south_side, north_side = (grid[r, column] * (1 - east) + grid[r, column + 1] * east for r in (row, row + 1))
        return south_side * (1 - north) + north_side * north


def _reach(pose: Pose) -> float:
    sideways = np.linalg.norm(pose.offsets(pose.corners), axis=1).max()
    return _REACH_MARGIN * float(sideways)


def _read_dem(dem: Path, pose: Pose, reach: float) -> np.ndarray:
    from rasterio import Affine, band
    from rasterio.warp import Resampling, reproject

    from pwd_data.imagery.georeference import WGS84
    from pwd_data.imagery.raster_file import open_raster

    edge = reach * _NODES / (_NODES - 1)
    (west, south), (east, north) = pose.shifted([(-edge, -edge), (edge, edge)])
    grid = Affine((east - west) / _NODES, 0, west, 0, (south - north) / _NODES, north)
    elevations = np.full((_NODES, _NODES), np.nan, np.float32)
    with open_raster(dem) as raster:
        if not raster.crs or raster.count > 2:
            cause = "it is not a DEM: one band of elevations with a CRS"
            raise InputError(dem, cause, "Give --dem a GeoTIFF of elevations in metres.")
        reproject(
            band(raster, 1), elevations, dst_transform=grid, dst_crs=WGS84, dst_nodata=np.nan,
            resampling=Resampling.bilinear,
        )  # fmt: skip
        elevations = elevations[::-1] * raster.scales[0] + raster.offsets[0]
    # Voids are often marked -9999 or -32768 without a nodata tag.
    return np.where((elevations > -500) & (elevations < 9000), elevations, np.nan)
