"""Recognising an image that is decoded whole, and what its header says."""

import logging
import mmap
import struct
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from typing import Any, BinaryIO, NamedTuple, cast

import simplejpeg

from pwd_data.errors import InputError
from pwd_data.imagery.scene import Frame

# Pillow remarks on odd tags, and on rasters that are GDAL's to read, such as those with eight bands.
warnings.filterwarnings("ignore", module=r"PIL\.(Tiff|Jpeg)ImagePlugin")
warnings.filterwarnings("ignore", "Image size .* could be decompression bomb")
logging.getLogger("PIL").addHandler(logging.NullHandler())

MAX_PHOTO_BYTES, MAX_HEADER_BYTES = 10**9, 16 * 10**6
PILLOW_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP")
DAMAGE_REMEDY = "Copy it again from the camera or the original delivery."
_ORIENTATION_TAG = 0x0112
_PLAIN_HEADER_BYTES, _TAGS_MARKER, _PROGRESSIVE_MARKER = 1024, b"\xff\xe1", b"\xff\xc2"
_MOST_PIXELS_A_BYTE = 512  # Huffman coding spends at least one bit on each 8×8 block


class PhotoHeader(NamedTuple):
    frame: Frame  # without its georeference
    subsampling: str = "444"  # of the colour, once the image is upright
    is_progressive: bool = False
    has_tags: bool = True  # EXIF or XMP


def read_photo_header(path: Path) -> PhotoHeader | None:
    """None for a file that is neither a JPEG nor turned by its EXIF."""
    try:
        status = path.stat()
        if not S_ISREG(status.st_mode):  # reading a pipe would wait for ever
            raise InputError(path, "it is not an ordinary file", "Name an image file.")
        if not status.st_size:
            raise InputError(path, "the file is empty", DAMAGE_REMEDY)
        with path.open("rb") as file:
            start = file.read(_PLAIN_HEADER_BYTES)
            is_jpeg = start.startswith(b"\xff\xd8\xff")
            if status.st_size > MAX_PHOTO_BYTES and is_jpeg:
                cause = f"it is past a JPEG's limit of {MAX_PHOTO_BYTES // 10**9} GB"
                raise InputError(path, cause, "Save it as a GeoTIFF, which is read in parts.")
            if is_jpeg:
                return _plain_header(start, status.st_size) or _jpeg_header(file, status.st_size)
            return _turned_header(file) if status.st_size <= MAX_PHOTO_BYTES else None
    except (OSError, ValueError, SyntaxError, struct.error) as error:
        raise InputError(path, f"the image cannot be read ({error})", DAMAGE_REMEDY) from error


def _plain_header(start: bytes, size: int) -> PhotoHeader | None:
    """Of a JPEG without tags, as tiles are. Pillow would take as long over it as copying the file does."""
    if _TAGS_MARKER not in start and b"\xff\xda" in start:  # the scan begins here, so the header is whole
        with suppress(ValueError, KeyError):
            height, width, colours, subsampling = simplejpeg.decode_jpeg_header(start)
            is_usual = colours == "YCbCr" and subsampling in ("444", "422", "420")
            if is_usual and width * height <= _MOST_PIXELS_A_BYTE * size:
                return PhotoHeader(Frame(width, height), subsampling, _PROGRESSIVE_MARKER in start, has_tags=False)
    return None


def _jpeg_header(file: BinaryIO, size: int) -> PhotoHeader:
    from PIL import JpegImagePlugin

    # Pillow would search all of a damaged file for the header's end, a byte at a time.
    with mmap.mmap(file.fileno(), min(size, MAX_HEADER_BYTES), access=mmap.ACCESS_READ) as start:
        # Not Image.open: its pixel limit is lower than large cameras need, and Photo has its own.
        try:
            image = JpegImagePlugin.JpegImageFile(cast(BinaryIO, start))
        except (OSError, SyntaxError) as error:
            if start.tell() < MAX_HEADER_BYTES:
                raise
            cause = f"no picture starts within the limit of {MAX_HEADER_BYTES // 10**6} MB of metadata"
            raise InputError(file.name, cause, "Save it again without metadata, or copy it again.") from error
        orientation = _orientation(image.getexif()) if "exif" in image.info else 1
    if image.width * image.height > _MOST_PIXELS_A_BYTE * size:
        raise ValueError(f"it is too short for its {image.width}×{image.height} pixels")
    subsampling = {1: "422" if orientation < 5 else "444", 2: "420"}.get(JpegImagePlugin.get_sampling(image), "444")
    width, height = image.size[::-1] if orientation >= 5 else image.size
    return PhotoHeader(Frame(width, height, orientation), subsampling, "progressive" in image.info)


def _turned_header(file: BinaryIO) -> PhotoHeader | None:
    """For a PNG, WebP or TIFF that labelling tools show turned, which GDAL would not do."""
    # Importing these two spares Pillow loading all of its plugins.
    from PIL import Image, TiffImagePlugin, WebPImagePlugin  # noqa: F401

    try:
        with Image.open(file, formats=PILLOW_FORMATS) as image:
            is_tiff = image.format == "TIFF"
            # Asking a PNG for EXIF that its header lacks would decode it.
            orientation = _orientation(image.getexif()) if is_tiff or "exif" in image.info else 1
            if orientation == 1 or image.mode not in ("RGB", "RGBA", "L", "P"):
                return None
            # Pillow gives a TIFF's size upright, and the others' as stored.
            width, height = image.size[::-1] if orientation >= 5 and not is_tiff else image.size
    except Exception:  # of many kinds, from damaged tags. GDAL reads far more, and says what is wrong with the rest
        return None
    return PhotoHeader(Frame(width, height, orientation))


def _orientation(exif: Mapping[int, Any]) -> int:
    value = exif.get(_ORIENTATION_TAG, 1)
    return int(value) if value in range(1, 9) else 1
