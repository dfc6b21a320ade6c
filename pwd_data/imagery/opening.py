"""Opening an image by its content, whatever its extension."""

import struct
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pwd_data.errors import InputError
from pwd_data.files import sidecar_of
from pwd_data.imagery.georeference import Georeference, read_georeference
from pwd_data.imagery.photo import DAMAGE_REMEDY, Photo
from pwd_data.imagery.scene import Frame, Scene

# Which files of a folder are taken for images. A file that is named outright is opened whatever it is called.
IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".vrt", ".jp2", ".img"})
_ORIENTATION_TAG = 0x0112
_JPEG_SIDECARS = (".jgw", ".JGW", ".jpgw", ".jpw", ".wld")


class _PhotoHeader(NamedTuple):
    frame: Frame
    subsampling: str


def open_scene(path: Path, bands: Sequence[int] | None = None) -> Scene:
    """Read an image's header and settle its bands and stretch. Raises InputError if it cannot be used."""
    if header := _photo_header(path):
        return Photo(path, header.frame, bands, header.subsampling)
    from pwd_data.imagery.raster import Raster

    return Raster(path, bands)


def read_frame(path: Path) -> Frame:
    """An image's size, orientation and georeference, without reading pixels."""
    if header := _photo_header(path):
        return header.frame
    from pwd_data.imagery.gdal import open_raster

    with open_raster(path) as raster:
        return Frame(raster.width, raster.height, georeference=read_georeference(raster))


def _photo_header(path: Path) -> _PhotoHeader | None:
    from PIL import Image, JpegImagePlugin

    try:
        with path.open("rb") as file:
            start = file.read(3)
            if not start:
                raise InputError(path, "the file is empty", DAMAGE_REMEDY)
            if start != b"\xff\xd8\xff":
                return _turned_header(path)
            file.seek(0)
            # Not Image.open: its pixel limit is lower than large cameras need, and Photo has its own.
            image = JpegImagePlugin.JpegImageFile(file)
            orientation = _orientation(image.getexif() if "exif" in image.info else Image.Exif())
            subsampling = {1: "422", 2: "420"}.get(JpegImagePlugin.get_sampling(image), "444")
    except (OSError, SyntaxError, struct.error) as error:
        raise InputError(path, f"the image cannot be read ({error})", DAMAGE_REMEDY) from error
    width, height = image.size[::-1] if orientation >= 5 else image.size
    if orientation != 1:
        return _PhotoHeader(Frame(width, height, orientation), "444" if subsampling == "422" else subsampling)
    return _PhotoHeader(Frame(width, height, 1, _sidecar_georeference(path)), subsampling)


def _turned_header(path: Path) -> _PhotoHeader | None:
    """For a PNG, WebP or TIFF that labelling tools show turned, which GDAL would not do."""
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            is_tiff = image.format == "TIFF"
            # Asking a PNG for EXIF that its header lacks would decode it.
            orientation = _orientation(image.getexif()) if is_tiff or "exif" in image.info else 1
            if orientation == 1 or image.mode not in ("RGB", "RGBA", "L", "P"):
                return None
            # Pillow gives a TIFF's size upright, and the others' as stored.
            width, height = image.size[::-1] if orientation >= 5 and not is_tiff else image.size
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None  # GDAL reads far more kinds, and says what is wrong with the rest
    return _PhotoHeader(Frame(width, height, orientation), "444")


def _orientation(exif: Mapping[int, Any]) -> int:
    value = exif.get(_ORIENTATION_TAG, 1)
    return value if value in range(1, 9) else 1


def _sidecar_georeference(path: Path) -> Georeference | None:
    sidecars = (*map(path.with_suffix, _JPEG_SIDECARS), sidecar_of(path))
    if not any(sidecar.exists() for sidecar in sidecars):
        return None
    from pwd_data.imagery.gdal import open_raster

    with open_raster(path) as raster:
        return read_georeference(raster)
