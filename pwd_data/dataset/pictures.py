"""Making sure that one of a dataset's images is what the store says."""

from pathlib import Path

import numpy as np
import simplejpeg

from pwd_data.errors import InputError
from pwd_data.imagery.jpeg import REMEDY


def read_sound(path: Path, width: int, height: int) -> tuple[bytes, np.ndarray]:
    """The file's content and a small grey picture of it. Raises InputError unless it is whole and of this size."""
    try:
        data = path.read_bytes()
        found_height, found_width, *_ = simplejpeg.decode_jpeg_header(data)
        if (found_width, found_height) != (width, height):
            cause = f"it is {found_width}×{found_height} pixels, but its labels are for {width}×{height}"
            raise InputError(path, cause, REMEDY)
        # The smallest decode still walks all of the data.
        return data, simplejpeg.decode_jpeg(data, "GRAY", min_height=1, min_width=1)
    except OSError as error:
        raise InputError(path, f"it cannot be read: {error.strerror}", REMEDY) from error
    except ValueError as error:
        raise InputError(path, f"it is damaged or cut short: {error}", REMEDY) from error
