"""Images that are decoded whole: JPEGs, and anything that EXIF says to turn."""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import simplejpeg

from pwd_data.errors import InputError
from pwd_data.imagery.buffers import borrow
from pwd_data.imagery.photo_header import DAMAGE_REMEDY, PILLOW_FORMATS, PhotoHeader
from pwd_data.imagery.rendering import Rendering, choose_bands
from pwd_data.imagery.scene import Scene, Tile
from pwd_data.windows import Window

MAX_PHOTO_PIXELS = 500_000_000
MAX_JPEG_SCANS = 500  # a progressive JPEG has about ten, and each is a pass over all the pixels
_DAMAGE_SIGNS = re.compile(r"(?i)premature end|bad huffman|instead of rst|\d{3,} extraneous bytes before marker 0xd\d")
_AS_STORED = Rendering()
_FILLER = 128  # the grey that libjpeg paints where data is missing


class Photo(Scene):
    def __init__(self, path: Path, header: PhotoHeader, bands: Sequence[int] | None) -> None:
        rendering = Rendering(*choose_bands(path, [None] * 3, True, bands)) if bands else _AS_STORED
        super().__init__((path,), header.frame, rendering)
        self._header, self.has_tags = header, header.has_tags

    @property
    def subsampling(self) -> str:
        return self._header.subsampling if self.scale == (1, 1) else "444"

    def _refuse_if_too_large(self) -> None:
        if self.width * self.height > MAX_PHOTO_PIXELS:
            cause = f"{self.width}×{self.height} pixels is past a photo's limit of {MAX_PHOTO_PIXELS // 10**6} million"
            raise InputError(self.path, cause, "Save it as a GeoTIFF, which is read in parts.")

    def _tiles(self, windows: Sequence[Window], to_encode: bool) -> Iterator[Tile]:
        pixels = _turn_upright(self._decode(to_encode and self.subsampling != "444"), self.frame.orientation)
        if self.rendering.bands != (1, 2, 3):
            pixels = pixels[..., [band - 1 for band in self.rendering.bands]]
        if self.scale != (1, 1):
            import cv2

            method = cv2.INTER_AREA if self.scale[0] > 1 else cv2.INTER_LINEAR
            pixels = cv2.resize(np.ascontiguousarray(pixels), (self.width, self.height), interpolation=method)
        for window in windows:
            yield Tile(window, pixels[window.slices])

    def ready_jpeg(self) -> bytes | None:
        """The file's own bytes if it is a sound, upright colour JPEG that needs no change, so nothing is lost."""
        if self.frame.orientation != 1 or self.scale != (1, 1) or self.rendering.bands != (1, 2, 3):
            return None
        try:
            data = self._content()
            if simplejpeg.decode_jpeg_header(data)[2] != "YCbCr":
                return None
            # The smallest decode still walks all of the data, so it finds the same damage.
            simplejpeg.decode_jpeg(data, "GRAY", min_height=1, min_width=1)
        except (OSError, ValueError):
            return None
        # Ultralytics would re-encode a file that has bytes after its end marker.
        return data[: data.rfind(b"\xff\xd9") + 2]

    def _content(self) -> bytes:
        data = self.path.read_bytes()
        if self._header.is_progressive and data.count(b"\xff\xda") > MAX_JPEG_SCANS:
            raise InputError(self.path, f"it is past the limit of {MAX_JPEG_SCANS} scans", "Save it as a plain JPEG.")
        return data

    def _decode(self, repeat_colour: bool) -> np.ndarray:
        """The pixels as stored."""
        try:
            data = self._content()
            try:
                memory = borrow(self.frame.width * self.frame.height * 3)
                return simplejpeg.decode_jpeg(data, fastupsample=repeat_colour, buffer=memory)
            except ValueError as error:
                if _DAMAGE_SIGNS.search(str(error)):
                    raise
            return self._decode_leniently(data)
        except (OSError, ValueError, SyntaxError) as error:
            raise InputError(self.path, f"the image is damaged or cut short ({error})", DAMAGE_REMEDY) from error

    def _decode_leniently(self, data: bytes) -> np.ndarray:
        """Other formats, and JPEGs with a harmless oddity that the strict decoder stops at."""
        from PIL import Image

        try:
            with Image.open(io.BytesIO(data), formats=PILLOW_FORMATS) as image:
                stored = np.asarray(image.convert("RGB"))
        except Image.DecompressionBombError as error:
            raise ValueError(error) from error
        if image.format == "TIFF":  # Pillow has turned it already
            return _turn_upright(stored, {6: 8, 8: 6}.get(self.frame.orientation, self.frame.orientation))
        if image.format in ("JPEG", "MPO") and (stored[-1, -4:] == _FILLER).all():
            raise ValueError("its last pixels are missing")
        return stored


def _turn_upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels
