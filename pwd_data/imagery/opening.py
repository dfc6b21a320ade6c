"""Opening an image by its content, whatever its extension."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pwd_data.files import sidecar_of
from pwd_data.imagery.georeference import read_georeference
from pwd_data.imagery.photo import Photo
from pwd_data.imagery.photo_header import PhotoHeader, read_photo_header
from pwd_data.imagery.scene import Frame, Scene

# Which files of a folder are taken for images. A file that is named outright is opened whatever it is called.
IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".vrt", ".jp2", ".img"})
_WORLD_FILES = (".jgw", ".JGW", ".jpgw", ".jpw", ".wld")


def open_scene(path: Path, bands: Sequence[int] | None = None) -> Scene:
    """Read an image's header and settle its bands and stretch. Raises InputError if it cannot be used."""
    if header := _placed_photo_header(path):
        return Photo(path, header, bands)
    from pwd_data.imagery.raster import Raster

    return Raster(path, bands)


def read_frame(path: Path) -> Frame:
    """An image's size, orientation and georeference, without reading pixels."""
    header = _placed_photo_header(path)
    return header.frame if header else _raster_frame(path)


def _placed_photo_header(path: Path) -> PhotoHeader | None:
    header = read_photo_header(path)
    if not header or header.frame.orientation != 1:
        return header
    stem = str(path).removesuffix(path.suffix)
    if any(os.access(file, os.F_OK) for file in (*(stem + suffix for suffix in _WORLD_FILES), str(sidecar_of(path)))):
        return header._replace(frame=replace(header.frame, georeference=_raster_frame(path).georeference))
    return header


def _raster_frame(path: Path) -> Frame:
    from pwd_data.imagery.raster_file import open_raster

    with open_raster(path) as raster:
        return Frame(raster.width, raster.height, georeference=read_georeference(raster, path))
