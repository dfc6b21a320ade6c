"""Vetting a raster file, and each file that it leads GDAL to, before any pixel is read.

GDAL goes by content, and some of its formats are lists of other files or of web addresses.
"""

import math
import os
import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rasterio.enums import Interleaving
from rasterio.io import DatasetReader

from pwd_data.errors import InputError
from pwd_data.imagery.gdal import COPY_REMEDY, open_with
from pwd_data.imagery.scene import check_size
from pwd_data.imagery.tiff_tags import has_cut_tags

MAX_RASTER_BYTES, MAX_BLOCK_BYTES, MAX_BANDS, MAX_VRT_DEPTH = 10**12, 10**9, 1024, 4
_SHEET_DRIVERS = ("GTiff", "JP2OpenJPEG", "HFA", "PNG", "JPEG")
_RAW_DRIVERS = ("ENVI", "EHdr")
# Formats that hold their own pixels. The last four are for elevations.
_DRIVERS = (*_SHEET_DRIVERS, "BMP", "WEBP", "GIF", "NITF", *_RAW_DRIVERS, "AAIGrid", "SRTMHGT", "DTED", "USGSDEM")
_VRT_START = re.compile(rb"[^\0]*<VRTDataset")
# GDAL picks the driver of a sheet or sidecar itself, and searches for text formats up to the first zero byte.
_BINARY_START = re.compile(rb"[^\0]{0,36}\0")


@dataclass(frozen=True)
class RasterFile:
    path: Path
    name: str  # what GDAL is given: an absolute path, or a VRT's XML
    driver: str
    files: tuple[Path, ...]  # `path`, then the others that its pixels come from
    block_shape: tuple[int, int]  # the rows and columns that are decoded together; of a VRT, its first sheet's

    def open(self) -> AbstractContextManager[DatasetReader]:
        return open_with([self.driver], self.name, self.path)


def open_raster(path: Path) -> AbstractContextManager[DatasetReader]:
    """The open raster. GDAL's failures, also while reading inside the block, become InputError."""
    return vet_raster(path).open()


def vet_raster(path: Path, depth: int = 0) -> RasterFile:
    """Raises InputError for a file that is no raster, is past a limit or leads outside its folder.

    `depth` counts the VRTs that led to it.
    """
    name = str(path.absolute())
    drivers: tuple[str, ...] = _SHEET_DRIVERS if depth else _DRIVERS
    sheets: dict[Path, RasterFile] = {}

    def vet_sheet(sheet: Path) -> str:
        if depth == MAX_VRT_DEPTH:
            raise InputError(path, f"VRTs are nested past {MAX_VRT_DEPTH} levels", "Build one VRT of all the sheets.")
        if sheet not in sheets:
            sheets[sheet] = vet_raster(sheet, depth + 1)
        return sheets[sheet].name

    start = _start_of(path)
    if _VRT_START.match(start):
        from pwd_data.imagery.vrt import rewrite_vrt

        name, drivers = rewrite_vrt(path, vet_sheet), ("VRT",)
        others = [file for sheet in sheets.values() for file in sheet.files]
    else:
        if depth:
            _check_binary(path, start)
        others = _vet_sidecars(path)
    with open_with(drivers, name, path) as raster:
        _check_contents(path, raster)
        blocks = next((sheet.block_shape for sheet in sheets.values()), raster.block_shapes[0])
        return RasterFile(path, name, raster.driver, (path, *others), blocks)


def _start_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(1024)
    except OSError as error:
        raise InputError(path, f"it cannot be read ({error.strerror})", "Check its path and permissions.") from error


def _check_binary(path: Path, start: bytes) -> None:
    if not _BINARY_START.match(start):
        raise InputError(path, "it is not an image, though a raster takes pixels from it", "Replace or remove it.")


def _vet_sidecars(path: Path) -> list[Path]:
    """Vet the masks and overviews that GDAL would open with `path`, and return the masks."""
    endings = (".msk", ".MSK", ".ovr", ".OVR", ".aux", ".AUX")
    names = [*(path.name + ending for ending in endings), *(path.stem + ending for ending in endings[4:])]
    masks = []
    # Path.is_file raises on a name that the ending makes too long.
    for file in filter(os.path.isfile, map(path.with_name, names)):
        start, ending = _start_of(file), file.suffix.lower()
        # Other programs write .aux files too, and GDAL passes over those.
        if start and (ending != ".aux" or start.upper().startswith(b"EHFA_HEADER_TAG")):
            _check_binary(file, start)
            if ending != ".aux":
                vet_raster(file, MAX_VRT_DEPTH)
            masks += [file] if ending == ".msk" else []
    return masks


def _check_contents(path: Path, raster: DatasetReader) -> None:
    if not 0 < raster.count <= MAX_BANDS:
        cause = f"it holds {raster.count:,} image bands, and from 1 to {MAX_BANDS:,} are read"
        raise InputError(path, cause, "Export the bands that you want as a GeoTIFF.")
    if "complex" in raster.dtypes[0] or len(set(raster.dtypes)) > 1:
        cause = f"bands of type {', '.join(sorted(set(raster.dtypes)))} cannot be shown together"
        raise InputError(path, cause, "Export the optical bands with one ordinary data type.")
    if raster.get_tag_item("OVERVIEW_FILE", "OVERVIEWS"):
        raise InputError(path, "its metadata names another file to take overviews from", "Export it as a GeoTIFF.")
    check_size(path, raster.width, raster.height)
    size, value_bytes = path.stat().st_size, np.dtype(raster.dtypes[0]).itemsize
    if size > MAX_RASTER_BYTES:
        raise InputError(path, f"it is past a raster's limit of {MAX_RASTER_BYTES // 10**12} TB", "Cut it into sheets.")
    together = raster.count if raster.interleaving == Interleaving.pixel else min(raster.count, 3)
    if (block := math.prod(raster.block_shapes[0]) * together * value_bytes) > MAX_BLOCK_BYTES:
        cause = f"one block of it unpacks to {block / 10**9:.1f} GB, past the limit of {MAX_BLOCK_BYTES // 10**9} GB"
        raise InputError(path, cause, "Export it as a tiled GeoTIFF.")
    if raster.driver == "GTiff" and has_cut_tags(path):
        raise InputError(path, "it is cut short, in the tags that place it on the ground", COPY_REMEDY)
    # GDAL would fill what these lack with zeros.
    if raster.driver in _RAW_DRIVERS and size < raster.width * raster.height * raster.count * value_bytes:
        raise InputError(path, "it is shorter than its header says", COPY_REMEDY)
