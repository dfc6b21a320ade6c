"""Small pictures of images and crowns, with the shapes to draw over them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import simplejpeg

from pwd_data.boxes import centres, corners, sides
from pwd_data.dataset import Dataset, Sample
from pwd_data.dataset.records import read_samples
from pwd_data.errors import InputError
from pwd_data.imagery.jpeg import data_url, read_jpeg

_QUALITY = 80
_IMAGE_SIDE, _CROWN_SIDE = 420, 176
_CONTEXT, _LEAST_CONTEXT = 1.9, 40  # around a crown: times its size, and pixels
_MAX_BOXES = 300


@dataclass(frozen=True)
class Figure:
    """A picture and an SVG path over it, in its pixels."""

    url: str
    width: int
    height: int
    path: str


def sample_named(store: Dataset, file: str) -> Sample:
    return next(read_samples(store.db, store.root, "i.file = ?", [file]))


def picture_url(pixels: np.ndarray) -> str:
    return data_url(simplejpeg.encode_jpeg(pixels, _QUALITY))


def svg_path(polygons: Iterable[np.ndarray]) -> str:
    return "".join("M" + " ".join(f"{x:.4g},{y:.4g}" for x, y in polygon.tolist()) + "Z" for polygon in polygons)


def read_if_sound(path: Path) -> np.ndarray | None:
    """The page lists a broken image among its findings, and shows no picture of it."""
    try:
        return read_jpeg(path)
    except InputError:
        return None


def image_figure(sample: Sample, outline: np.ndarray | None = None) -> Figure | None:
    """A whole image with its boxes, or else with `outline`, a polygon in shares of its sides."""
    if (pixels := read_if_sound(sample.path)) is None:
        return None
    scale = _IMAGE_SIDE / max(sample.width, sample.height)
    size = max(1, round(sample.width * scale)), max(1, round(sample.height * scale))
    shapes = corners(sample.boxes[:_MAX_BOXES]) * scale if outline is None else outline[None] * size
    return Figure(picture_url(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)), *size, svg_path(shapes))


def crown_figure(path: Path, box: np.ndarray) -> Figure | None:
    """A box and the ground around it. Near the image's edge the view moves inwards."""
    if (pixels := read_if_sound(path)) is None:
        return None
    size = np.array(pixels.shape[1::-1])
    side = int(max(_CONTEXT * sides(box).max(), _LEAST_CONTEXT))
    left, top = np.clip(centres(box) - side / 2, 0, np.maximum(size - side, 0)).astype(int)
    cut, scale = pixels[top : top + side, left : left + side], _CROWN_SIDE / min(side, size.max())
    width, height = (max(1, round(length * scale)) for length in cut.shape[1::-1])
    shown = cv2.resize(cut, (width, height), interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    return Figure(picture_url(shown), width, height, svg_path((corners(box[None]) - (left, top)) * scale))
