"""Which of a raster's values are picture, which mark missing data, and how they are stretched."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.io import DatasetReader
from rasterio.windows import Window as RasterWindow

from pwd_data.imagery.rendering import Rendering, choose_bands, fit_stretch

_FILL_VALUES = (0, -9999, -32767, -32768, 65535)  # in every band they are a border, whether or not the file says so
_SAMPLE_PIXELS = 2_000_000
_ENOUGH_VALID_PIXELS = 50_000
_UNTHINNED_PIXELS = 200_000


@dataclass(frozen=True)
class BandReader:
    """Reads three bands and their validity."""

    bands: tuple[int, ...]
    alpha: int | None
    has_mask: bool
    nodata: float | None
    is_float: bool
    has_palette: bool

    @property
    def marks_gaps(self) -> bool:
        return bool(self.alpha) or self.has_mask or self.nodata is not None or self.is_float

    def read(
        self, raster: DatasetReader, window: RasterWindow, shape: tuple[int, ...] | None = None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """(3, height, width) values, resampled to `shape` if given, and where they are valid (None: everywhere)."""
        method = Resampling.average if shape and shape[1] < window.width else Resampling.bilinear
        if self.has_palette:
            method = Resampling.nearest
        wanted = [*self.bands, self.alpha] if self.alpha else list(self.bands)
        size = (len(wanted), *shape) if shape else None
        values = raster.read(wanted, window=window, out_shape=size, resampling=method)
        planes, tests = values[:3], []
        if self.alpha:
            tests.append(values[3] != 0)
        elif self.has_mask:
            tests.append(raster.read_masks(1, window=window, out_shape=shape) != 0)
        if self.nodata is not None:
            # One band at the nodata value is just a dark or bright colour.
            with np.errstate(over="ignore"):
                tests.append((planes != _as_value(self.nodata, planes.dtype)).any(axis=0))
        if self.is_float:
            tests.append(np.isfinite(planes).all(axis=0))
        return planes, np.logical_and.reduce(tests) if tests else None


def _as_value(nodata: float, dtype: np.dtype) -> float:
    # Comparing integers with a float would convert every pixel.
    return int(nodata) if dtype.kind != "f" and float(nodata).is_integer() else nodata


def settle_bands(
    path: Path, raster: DatasetReader, blocks: tuple[int, int], asked: Sequence[int] | None
) -> tuple[BandReader, Rendering]:
    """How to read and show the raster. `blocks` is the shape of what is decoded together."""
    dtype, alpha = raster.dtypes[0], _alpha_band(raster, blocks)
    descriptions = raster.descriptions[: -1 if alpha and not asked else None]
    bands, reason = choose_bands(path, descriptions, dtype == "uint8", asked)
    has_mask = raster.mask_flag_enums[0] == [MaskFlags.per_dataset]
    has_palette = raster.colorinterp[0] == ColorInterp.palette and dtype in ("uint8", "uint16")
    reader = BandReader(bands, alpha, has_mask, raster.nodata, dtype.startswith("float"), has_palette)
    if has_palette:
        return reader, Rendering(bands, "colour table")
    if dtype == "uint8":
        return reader, Rendering(bands, reason)
    return reader, Rendering(bands, reason, *fit_stretch(_valid_sample(raster, blocks, reader)))


def _alpha_band(raster: DatasetReader, blocks: tuple[int, int]) -> int | None:
    """The last band, if it is tagged as transparency and looks like it: near-infrared often carries that tag."""
    if raster.count < 2 or raster.colorinterp[-1] != ColorInterp.alpha:
        return None
    if raster.dtypes[0] == "uint8" and raster.driver != "GTiff":
        return raster.count
    windows = _spread(raster, blocks, _SAMPLE_PIXELS // 4)
    values = np.concatenate([raster.read(raster.count, window=window).ravel() for window in windows])
    opaque = values.max()
    is_mask = opaque in (0, 1, 255, 65535) and np.mean((values == 0) | (values == opaque)) > 0.9
    return raster.count if is_mask else None


def _valid_sample(raster: DatasetReader, blocks: tuple[int, int], reader: BandReader) -> np.ndarray:
    """(3, n) valid values from all over the scene. Looks more closely while it finds mostly nodata."""
    budget = _SAMPLE_PIXELS
    while True:
        parts, found = [], 0
        windows = list(_spread(raster, blocks, budget))
        for window in windows:
            planes, valid = reader.read(raster, window)
            step = 7 if window.width * window.height * len(windows) > _UNTHINNED_PIXELS else 1
            values = planes.reshape(3, -1)[:, ::step]
            values = values.copy() if valid is None else values.compress(valid.ravel()[::step], axis=1)
            is_fill = (values == values[0]).all(axis=0)
            is_fill[is_fill] = np.isin(grey := values[0, is_fill], _FILL_VALUES) | (grey < -1e30)
            parts.append(values.compress(~is_fill, axis=1))
            found += step * parts[-1].shape[1]
        if found >= _ENOUGH_VALID_PIXELS or budget >= raster.width * raster.height:
            return np.concatenate(parts, axis=1)
        budget *= 16


def _spread(raster: DatasetReader, blocks: tuple[int, int], pixels: int) -> Iterator[RasterWindow]:
    """Windows on an even grid that hold about `pixels`. They follow the file's blocks, which are decoded whole."""
    block_height, block_width = blocks
    height = min(block_height, max(1, 2**18 // block_width))
    columns, rows = math.ceil(raster.width / block_width), math.ceil(raster.height / height)
    share = min(1.0, max(pixels / (raster.width * raster.height), 36 / (columns * rows)))
    across = math.ceil(columns * math.sqrt(share))
    down = min(rows, math.ceil(rows * columns * share / across))
    for row in ((np.arange(down) + 0.5) * rows / down).astype(int).tolist():
        for column in ((np.arange(across) + 0.5) * columns / across).astype(int).tolist():
            x, y = column * block_width, row * height
            yield RasterWindow(x, y, min(block_width, raster.width - x), min(height, raster.height - y))
