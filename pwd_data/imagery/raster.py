"""Rasters of any size, streamed from top to bottom so that each block is decoded once."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader
from rasterio.windows import Window as RasterWindow

from pwd_data.imagery.gdal import open_raster
from pwd_data.imagery.georeference import read_georeference
from pwd_data.imagery.raster_bands import settle_bands
from pwd_data.imagery.rendering import render
from pwd_data.imagery.scene import Frame, Scene, Tile
from pwd_data.windows import Window

# Neighbouring pieces both decode the overlap between them, so pieces are large; their width bounds memory.
_PIECE_WIDTH, _PIECE_HEIGHT = 16_384, 8_192
_CHUNK_PIXELS = 1_000_000


class Raster(Scene):
    def __init__(self, path: Path, bands: Sequence[int] | None) -> None:
        with open_raster(path) as raster:
            self.path, self.width, self.height = path, raster.width, raster.height
            self._refuse_if_too_large()  # before any pixels are sampled
            self._reader, rendering = settle_bands(path, raster, bands)
            self._block_height, self._block_width = raster.block_shapes[0]
            # These can only be decoded from their first row.
            self._sequential = raster.driver in ("PNG", "WEBP", "GIF") or self._block_height == raster.height
            self._palette = _palette(raster)
            frame = Frame(raster.width, raster.height, georeference=read_georeference(raster))
        super().__init__(path, frame, rendering)

    def pieces(self, windows: Sequence[Window], workers: int) -> list[list[Window]]:
        if self._sequential:
            return super().pieces(windows, workers)
        # A strip spans the scene, so cutting a striped file lengthwise would decode it again for each part.
        across = math.ceil(self.width / _PIECE_WIDTH) if self._block_width < self.frame.width else 1
        down = workers * math.ceil(self.height / _PIECE_HEIGHT / workers)
        pieces = defaultdict(list)
        for window in windows:
            row = (window.y + window.height // 2) * down // self.height
            pieces[row, window.x * across // self.width].append(window)
        return list(pieces.values())

    def read(self, windows: Sequence[Window]) -> Iterator[Tile]:
        left, right = min(w.x for w in windows), max(w.x + w.width for w in windows)
        # Whole rows of blocks at a time, and few enough pixels to stay in the processor's cache.
        step = max(1, int(_CHUNK_PIXELS / ((right - left) * math.prod(self.scale))))
        if self.scale == (1, 1) and self._block_height <= 1024:
            step = math.ceil(step / self._block_height) * self._block_height
        step = min(step, self.height)
        pixels = np.empty((max(w.height for w in windows) + step, right - left, 3), np.uint8)
        valid: np.ndarray | None = None
        top = bottom = 0  # the scene rows that the buffers hold
        with open_raster(self.path) as raster:
            for window in windows:
                if window.y != top:
                    kept = max(0, bottom - window.y)
                    for buffer in (pixels, valid):
                        if buffer is not None and kept:
                            buffer[:kept] = buffer[window.y - top : bottom - top]
                    top, bottom = window.y, window.y + kept
                while bottom < window.y + window.height:
                    end = min((bottom // step + 1) * step, self.height)
                    rows = slice(bottom - top, end - top)
                    mask = self._read_rows(raster, Window(left, bottom, right - left, end - bottom), pixels[rows])
                    if mask is not None:
                        valid = np.empty(pixels.shape[:2], bool) if valid is None else valid
                        valid[rows] = mask
                    bottom = end
                inside = window._replace(x=window.x - left, y=0).slices
                if valid is None:
                    yield Tile(window, pixels[inside])
                elif valid[inside].any():
                    yield Tile(window, pixels[inside], valid[inside])

    def _read_rows(self, raster: DatasetReader, rows: Window, out: np.ndarray) -> np.ndarray | None:
        across, down = self.scale
        source = RasterWindow(rows.x * across, rows.y * down, rows.width * across, rows.height * down)
        planes, valid = self._reader.read(raster, source, None if self.scale == (1, 1) else (rows.height, rows.width))
        if self._palette is not None:
            out[:] = self._palette[planes[0]]
        else:
            render(planes, self.rendering, out)
        # In 8-bit data the nodata value is also a colour, such as a white roof, and stays as it is.
        is_also_a_colour = self.rendering.low is None and raster.nodata is not None and not self._reader.alpha
        if valid is not None and not is_also_a_colour and not valid.all():
            out[~valid] = 0
        return valid


def _palette(raster: DatasetReader) -> np.ndarray | None:
    if raster.colorinterp[0] != ColorInterp.palette:
        return None
    table = np.zeros((np.iinfo(raster.dtypes[0]).max + 1, 3), np.uint8)
    for index, colour in raster.colormap(1).items():
        table[index] = colour[:3]
    return table
