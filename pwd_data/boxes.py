"""Arithmetic on boxes: (n, 4) float arrays of xmin, ymin, xmax, ymax on pixel edges, origin top left."""

import numpy as np
from numpy.typing import ArrayLike

SIZE_CLASSES = ("small", "medium", "large")
SMALL_AREA, LARGE_AREA = 32**2, 96**2


def as_boxes(values: ArrayLike) -> np.ndarray:
    """An (n, 4) array, also when there are none."""
    return np.asarray(values, dtype=np.float64).reshape(-1, 4)


def sides(boxes: np.ndarray) -> np.ndarray:
    """Width and height; zero where a box is inside out."""
    return np.maximum(boxes[..., 2:] - boxes[..., :2], 0)


def areas(boxes: np.ndarray) -> np.ndarray:
    return sides(boxes).prod(axis=-1)


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def corners(boxes: ArrayLike) -> np.ndarray:
    """(n, 4, 2), clockwise from the top left."""
    return as_boxes(boxes)[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]


def clip(boxes: np.ndarray, bounds: ArrayLike) -> np.ndarray:
    """The part of each box inside `bounds`, itself a box or an array of boxes that broadcasts."""
    bounds = np.asarray(bounds)
    return np.clip(boxes, bounds[..., [0, 1, 0, 1]], bounds[..., [2, 3, 2, 3]])


def shared_areas(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(n, m): the area that each box of `first` shares with each of `second`."""
    return areas(clip(first[:, None], second[None]))


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(n, m): intersection over union."""
    return paired_iou(first[:, None], second[None])


def paired_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of each box with the one in its place in the other array."""
    shared = areas(clip(first, second))
    return shared / np.maximum(areas(first) + areas(second) - shared, 1e-12)


def size_classes(box_areas: np.ndarray) -> np.ndarray:
    """Indices into SIZE_CLASSES: under 32², 32² to 96², over 96² pixels."""
    return (box_areas >= SMALL_AREA).astype(np.int64) + (box_areas > LARGE_AREA)


def overlapping(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices into `first` and `second` of the pairs that share area, ordered by `first`, in near linear time."""
    if len(first) * len(second) <= 100_000:
        rows, columns = np.nonzero(shared_areas(first, second))
        return rows, columns
    import shapely

    rows, columns = shapely.STRtree(shapely.box(*second.T)).query(shapely.box(*first.T))
    shares_area = areas(clip(first[rows], second[columns])) > 0
    return rows[shares_area], columns[shares_area]
