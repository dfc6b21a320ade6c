"""Reading and writing the dataset's own images."""

import base64
from pathlib import Path

import numpy as np
import simplejpeg

from pwd_data.errors import InputError

JPEG_QUALITY = 95
REMEDY = "Delete the file and run the `pwd-data tile`, `convert` or `expand` that made it again."


def encode_jpeg(pixels: np.ndarray, subsampling: str = "444") -> bytes:
    """RGB pixels as a JPEG. Colour is kept at full resolution unless `subsampling` says otherwise."""
    if pixels.strides[1:] != (3, 1) or pixels.strides[0] < 0:
        pixels = np.ascontiguousarray(pixels)
    return simplejpeg.encode_jpeg(pixels, JPEG_QUALITY, "RGB", subsampling, fastdct=False)


def read_jpeg(path: Path) -> np.ndarray:
    """A dataset image as (height, width, 3) RGB."""
    try:
        return simplejpeg.decode_jpeg(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(path, f"the image cannot be read ({error})", REMEDY) from error


def data_url(jpeg: bytes) -> str:
    """For a page that holds its own pictures."""
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
