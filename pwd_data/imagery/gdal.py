"""Opening rasters through GDAL with the toolkit's settings."""

import textwrap
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.env import get_gdal_config, set_gdal_config
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from pwd_data.errors import InputError

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)

CACHE_BYTES = 24 * 2**20  # for each open raster
COPY_REMEDY = "Copy it again, or export it as a GeoTIFF or JPEG."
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
        self._count(1)

    def __exit__(self, *_: object) -> None:
        self._count(-1)

    def _count(self, change: int) -> None:
        with self._lock:
            if not self._readers:
                self._before = get_gdal_config("GDAL_CACHEMAX")
            self._readers += change
            set_gdal_config("GDAL_CACHEMAX", self._readers * CACHE_BYTES or self._before)


_small_cache = _SmallCache()


@contextmanager
def open_with(drivers: Sequence[str], name: str, path: Path) -> Iterator[DatasetReader]:
    """What GDAL knows as `name`, open. Its failures, also while reading inside the block, become errors of `path`."""
    try:
        # rasterio.open takes only one driver.
        with _small_cache, rasterio.Env(**_SETTINGS), DatasetReader(name, driver=list(drivers)) as raster:
            yield raster
    except (RasterioError, CPLE_BaseError, CRSError, UnicodeError) as error:
        detail = textwrap.shorten(str(error.__cause__ or error), 300)
        raise InputError(path, f"it is not an image, or is damaged or cut short ({detail})", COPY_REMEDY) from error
