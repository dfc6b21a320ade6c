"""Images that are decoded whole: JPEGs, and anything that EXIF says to turn."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import simplejpeg

from pwd_data.errors import InputError
from pwd_data.imagery.buffers import borrow
from pwd_data.imagery.rendering import Rendering, choose_bands
from pwd_data.imagery.scene import Frame, Scene, Tile
from pwd_data.windows import Window

MAX_PHOTO_PIXELS = 500_000_000
DAMAGE_REMEDY = "Copy it again from the camera or the original delivery."


class Photo(Scene):
    def __init__(self, path: Path, frame: Frame, bands: Sequence[int] | None, subsampling: str) -> None:
        super().__init__(path, frame, Rendering(*choose_bands(path, [None] * 3, True, bands)))
        self.subsampling = subsampling

    def _refuse_if_too_large(self) -> None:
        if self.width * self.height > MAX_PHOTO_PIXELS:
            cause = f"{self.width}×{self.height} pixels is past a photo's limit of {MAX_PHOTO_PIXELS // 10**6} million"
            raise InputError(self.path, cause, "Save it as a GeoTIFF, which is read in parts.")

    def read(self, windows: Sequence[Window]) -> Iterator[Tile]:
        pixels = _turn_upright(self._decode(), self.frame.orientation)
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
            data = self.path.read_bytes()
            if simplejpeg.decode_jpeg_header(data)[2] != "YCbCr":
                return None
            # The smallest decode still walks all of the data, so it finds the same damage.
            simplejpeg.decode_jpeg(data, "GRAY", min_height=1, min_width=1)
        except (OSError, ValueError):
            return None
        # Ultralytics would re-encode a file that has bytes after its end marker.
        return data[: data.rfind(b"\xff\xd9") + 2]

    def _decode(self) -> np.ndarray:
        from PIL import Image

        try:
            data = self.path.read_bytes()
            try:
                return simplejpeg.decode_jpeg(data, buffer=borrow(self.frame.width * self.frame.height * 3))
            except ValueError as error:
                # Pillow takes the harmless oddities that the strict decoder refuses, but would paint damage grey.
                if any(sign in str(error).lower() for sign in ("premature end", "bad huffman", "instead of rst")):
                    raise
            with Image.open(io.BytesIO(data)) as image:
                stored = image.convert("RGB")
            if image.format == "TIFF":  # Pillow has turned it already
                return _turn_upright(
                    np.asarray(stored), {6: 8, 8: 6}.get(self.frame.orientation, self.frame.orientation)
                )
            return np.asarray(stored)
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            raise InputError(self.path, f"the image is damaged or cut short ({error})", DAMAGE_REMEDY) from error


def _turn_upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels
