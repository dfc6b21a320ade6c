"""Where a raster's pixels lie on the ground."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pwd_data.errors import InputError

if TYPE_CHECKING:
    from rasterio.io import DatasetReader

WGS84 = "EPSG:4326"
# How far apart two surveys may put the same tree. Without terrain heights, a sensor model is far worse than a map.
MAP_ACCURACY_M, SENSOR_MODEL_ACCURACY_M = 2.0, 100.0


@dataclass(frozen=True)
class Georeference:
    """An affine map from pixel edges to map coordinates: X = a·x + b·y + c, Y = d·x + e·y + f, easting first."""

    transform: tuple[float, ...]  # a, b, c, d, e, f
    crs: str | None  # None for a world file without one: the coordinates then have no place on Earth
    accuracy_m: float = MAP_ACCURACY_M

    def to_map(self, pixels: ArrayLike) -> np.ndarray:
        """(..., 2) pixel positions as map coordinates."""
        matrix = np.reshape(self.transform, (2, 3))
        return np.asarray(pixels, dtype=float) @ matrix[:, :2].T + matrix[:, 2]

    def to_pixels(self, coordinates: ArrayLike) -> np.ndarray:
        matrix = np.reshape(self.transform, (2, 3))
        return (np.asarray(coordinates, dtype=float) - matrix[:, 2]) @ np.linalg.inv(matrix[:, :2]).T

    def to_lonlat(self, pixels: ArrayLike) -> np.ndarray:
        """(..., 2) pixel positions as WGS84 longitude and latitude. Needs a CRS."""
        coordinates = self.to_map(pixels)
        return np.stack(_to_wgs84(self.crs).transform(coordinates[..., 0], coordinates[..., 1]), axis=-1)

    def pixel_size_m(self, x: float, y: float) -> tuple[float, float] | None:
        """The width and height of the pixel at (x, y) in metres on the ground, whatever the map's units and scale."""
        if self.crs is None:
            return None
        from pyproj import Geod

        start, *ends = self.to_lonlat([(x, y), (x + 1, y), (x, y + 1)])
        width, height = (float(Geod(ellps="WGS84").inv(*start, *end)[2]) for end in ends)
        return width, height

    def for_window(self, x: float, y: float, scale_x: float = 1, scale_y: float = 1) -> "Georeference":
        """The georeference of an image that starts at (x, y) and has pixels `scale` times as large."""
        a, b, _, d, e, _ = self.transform
        c, f = self.to_map((x, y)).tolist()
        return replace(self, transform=(a * scale_x, b * scale_y, c, d * scale_x, e * scale_y, f))


@lru_cache(maxsize=16)
def _to_wgs84(crs: str) -> Any:
    from pyproj import Transformer

    return Transformer.from_crs(crs, WGS84, always_xy=True)


def read_georeference(raster: "DatasetReader", path: Path) -> Georeference | None:
    """From the raster's transform, else approximately from its control points or RPC model."""
    from rasterio.transform import RPCTransformer

    if not np.isfinite(raster.transform[:6]).all():
        raise InputError(path, "its georeference is not made of numbers", "Georeference it again in a GIS.")
    if not raster.transform.is_identity and not raster.transform.is_degenerate:
        crs = raster.crs or _projection_file(path)
        on_earth = crs and (crs.is_geographic or crs.is_projected)
        return Georeference(tuple(raster.transform)[:6], crs.to_wkt() if on_earth else None)
    points, crs = raster.gcps
    if len(points) >= 3 and crs:
        return _fitted([(p.col, p.row) for p in points], [(p.x, p.y) for p in points], crs.to_wkt())
    if raster.rpcs:
        columns, rows = (np.ravel(grid) for grid in np.mgrid[0 : raster.width : 5j, 0 : raster.height : 5j])
        with RPCTransformer(raster.rpcs) as model:
            lonlat = model.xy(rows, columns, zs=np.full(len(rows), raster.rpcs.height_off), offset="ul")
        if np.isfinite(lonlat).all():
            return _fitted(np.column_stack([columns, rows]), np.transpose(lonlat), WGS84)
    return None


def _projection_file(image: Path) -> Any:
    """The CRS in the .prj that mapping software writes beside a world file; GDAL does not look there."""
    from rasterio.crs import CRS

    file = image.with_suffix(".prj")
    # A Shapefile of the same name owns the .prj, and may be in another CRS.
    if not file.exists() or image.with_suffix(".shp").exists():
        return None
    try:
        return CRS.from_wkt(file.read_text(encoding="utf-8-sig"), morph_from_esri_dialect=True)
    except ValueError as error:
        raise InputError(file, "it is not a readable CRS", "Write it again from a GIS, or remove it.") from error


def _fitted(pixels: ArrayLike, coordinates: ArrayLike, crs: str) -> Georeference:
    matrix = np.linalg.lstsq(np.insert(np.asarray(pixels, float), 2, 1, axis=1), np.asarray(coordinates, float))[0]
    return Georeference(tuple(matrix.T.ravel().tolist()), crs, SENSOR_MODEL_ACCURACY_M)
