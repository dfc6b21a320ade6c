"""Opening rasters through GDAL with the toolkit's settings."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rasterio
from rasterio.env import get_gdal_config, set_gdal_config
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from pwd_data.errors import InputError

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)

CACHE_BYTES = 32 * 2**20
_SETTINGS = {
    # Look for sidecar files by name: listing a folder of thousands for each image is slow.
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",
    # Without these, damaged JPEG and PNG data comes back as grey or black pixels.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",
}


class _SmallCache:
    """Each block is read once, so GDAL's default cache, 5% of memory, would only fill up.

    The limit belongs to the process, so it is put back only when the last of several threads has done.
    """

    def __init__(self) -> None:
        self._lock, self._readers, self._before = threading.Lock(), 0, 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._readers:
                self._before = get_gdal_config("GDAL_CACHEMAX")
                set_gdal_config("GDAL_CACHEMAX", CACHE_BYTES)
            self._readers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._readers -= 1
            if not self._readers:
                set_gdal_config("GDAL_CACHEMAX", self._before)


_small_cache = _SmallCache()


@contextmanager
def open_raster(path: Path) -> Iterator[DatasetReader]:
    """The open raster. GDAL's failures, also while reading inside the block, become InputError."""
    try:
        with _small_cache, rasterio.Env(**_SETTINGS), rasterio.open(path) as raster:
            if raster.count == 0:
                raise InputError(path, "it holds no image bands", "Export the layer that you want as a GeoTIFF.")
            if raster.driver == "VRT":
                _check_members(path, raster.files)
            yield raster
    except RasterioError as error:
        cause = f"it is not an image, or is damaged or cut short ({error.__cause__ or error})"
        raise InputError(path, cause, "Copy it again, or export it as a GeoTIFF or JPEG.") from error


def _check_members(path: Path, members: list[str]) -> None:
    # GDAL would leave a missing sheet blank.
    for member in members:
        if not Path(member).exists():
            raise InputError(path, f"it needs {member}, which is not a file here", "Restore it or build the VRT again.")
