"""Rasters of any size, streamed from top to bottom so that each block is decoded once."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window as RasterWindow

from pwd_data.imagery.georeference import read_georeference
from pwd_data.imagery.raster_bands import settle_bands
from pwd_data.imagery.raster_file import vet_raster
from pwd_data.imagery.rendering import render
from pwd_data.imagery.scene import Frame, Scene, Tile
from pwd_data.windows import Window

# Neighbouring pieces both decode the overlap between them, so pieces are large; their width bounds memory.
_PIECE_WIDTH, _PIECE_HEIGHT = 16_384, 8_192
_CHUNK_WIDTH, _CHUNK_PIXELS = 1024, 2**18  # few enough to stay in the processor's cache from decoding to stretching


class Raster(Scene):
    def __init__(self, path: Path, bands: Sequence[int] | None) -> None:
        self._file = vet_raster(path)
        with self._file.open() as raster:
            self._reader, rendering = settle_bands(path, raster, self._file.block_shape, bands)
            self._palette = _palette(raster) if self._reader.has_palette else None
            frame = Frame(raster.width, raster.height, georeference=read_georeference(raster, path))
        super().__init__(self._file.files, frame, rendering)

    def pieces(self, windows: Sequence[Window], workers: int) -> list[list[Window]]:
        block_height, block_width = self._file.block_shape
        # These can only be decoded from their first row.
        if self._file.driver in ("PNG", "WEBP", "GIF") or block_height >= self.frame.height:
            return super().pieces(windows, workers)
        # A strip spans the scene, so cutting a striped file lengthwise would decode it again for each part.
        across = math.ceil(self.width / _PIECE_WIDTH) if block_width < self.frame.width else 1
        down = workers * math.ceil(self.height / _PIECE_HEIGHT / workers)
        pieces = defaultdict(list)
        for window in windows:
            row = (window.y + window.height // 2) * down // self.height
            pieces[row, window.x * across // self.width].append(window)
        return list(pieces.values())

    def _tiles(self, windows: Sequence[Window], to_encode: bool) -> Iterator[Tile]:
        step, chunk_width = self._chunk_shape()
        left, right = min(w.x for w in windows), max(w.x + w.width for w in windows)
        if self.scale != (1, 1):
            # Resampled values depend a little on the window read, and must not on how tiles were dealt into pieces.
            left, right = left - left % chunk_width, min(right + -right % chunk_width, self.width)
        edges = [left, *range(left - left % chunk_width + chunk_width, right, chunk_width), right]
        pixels = np.empty((min(max(w.height for w in windows) + 2 * step, self.height), right - left, 3), np.uint8)
        valid = np.empty(pixels.shape[:2], bool) if self._reader.marks_gaps else None
        top = bottom = 0  # the scene rows that the buffers hold
        with self._file.open() as raster:
            for window in windows:
                if window.y >= bottom:
                    top = bottom = window.y - window.y % step
                elif window.y + window.height > bottom and window.y > top:
                    for buffer in (pixels, valid):
                        if buffer is not None:
                            _move_up(buffer[: bottom - top], window.y - top)
                    top = window.y
                while bottom < window.y + window.height:
                    end = min(bottom + step, self.height)
                    for start, stop in pairwise(edges):
                        place = slice(bottom - top, end - top), slice(start - left, stop - left)
                        chunk = Window(start, bottom, stop - start, end - bottom)
                        mask = self._read_chunk(raster, chunk, pixels[place])
                        if valid is not None:
                            valid[place] = mask
                    bottom = end
                inside = window._replace(x=window.x - left, y=window.y - top).slices
                yield Tile(window, pixels[inside], None if valid is None else valid[inside])

    def _chunk_shape(self) -> tuple[int, int]:
        """The rows and columns of the scene that are read at once: whole blocks, since those are decoded whole."""
        block_height, block_width = self._file.block_shape
        # Chunks that cannot follow the blocks' edges are larger, so that fewer blocks fall into two of them.
        pixels = _CHUNK_PIXELS if self.scale == (1, 1) and self._file.driver != "VRT" else 4 * _CHUNK_PIXELS
        width = min(block_width * math.ceil(_CHUNK_WIDTH / block_width), self.frame.width)
        height = block_height * math.ceil(pixels / max(width, _CHUNK_WIDTH) / block_height)
        across, down = (max(scale, 1) for scale in self.scale)
        return math.ceil(height / down), self.width if width == self.frame.width else math.ceil(width / across)

    def _read_chunk(self, raster: DatasetReader, chunk: Window, out: np.ndarray) -> np.ndarray | None:
        across, down = self.scale
        source = RasterWindow(chunk.x * across, chunk.y * down, chunk.width * across, chunk.height * down)
        planes, valid = self._reader.read(raster, source, None if self.scale == (1, 1) else out.shape[:2])
        if self._palette is not None:
            out[:] = self._palette[planes[0]]
        else:
            render(planes, self.rendering, out)
        # In 8-bit data the nodata value is also a colour, such as a white roof, and stays as it is.
        is_also_a_colour = self.rendering.low is None and self._reader.nodata is not None and not self._reader.alpha
        if valid is not None and not is_also_a_colour and not valid.all():
            out[~valid] = 0
        return valid


def _move_up(rows: np.ndarray, distance: int) -> None:
    """In parts that do not overlap, since NumPy would copy overlapping ones twice."""
    for start in range(distance, len(rows), distance):
        part = rows[start : start + distance]
        rows[start - distance : start - distance + len(part)] = part


def _palette(raster: DatasetReader) -> np.ndarray:
    table = np.zeros((np.iinfo(raster.dtypes[0]).max + 1, 3), np.uint8)
    for index, colour in raster.colormap(1).items():
        table[index] = colour[:3]
    return table
