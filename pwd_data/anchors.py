"""Anchor sizes for SPW-FEN's four pyramid levels (its section 3.4.2), fitted to a dataset's boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pwd_data.boxes import areas
from pwd_data.dataset import Dataset
from pwd_data.dataset.arrays import Tables
from pwd_data.errors import InputError

PAPER_SIZES = (16, 36, 78, 140)
STRIDES = (4, 8, 16, 32)  # of P2 to P5
SCALES = (1, 2 ** (1 / 3), 2 ** (2 / 3))  # of the side
ASPECT_RATIOS = (0.5, 1.0, 2.0)
MATCH_IOU = 0.5  # from which an anchor is trained on a box

_MAX_FITTED_BOXES, _MAX_SCORED_BOXES = 5_000, 200_000
_CANDIDATES = np.unique(np.round(2 ** np.arange(1.5, 11, 1 / 8)).astype(int))
_RECALL_WEIGHT = 100
_MIN_STEP = 1.25  # from one level's size to the next


@dataclass(frozen=True)
class AnchorScore:
    sizes: tuple[int, ...]  # in pixels, for P2 to P5
    recall: float  # the share of boxes that an anchor overlaps by MATCH_IOU or more
    mean_iou: float  # of each box with its best anchor


@dataclass(frozen=True)
class AnchorFit:
    boxes: int
    fitted: AnchorScore
    paper: AnchorScore


def fit_anchors(dataset: Path | str = "dataset") -> AnchorFit:
    """Fit four anchor sizes to the boxes of the train split, and score them beside the paper's."""
    with Dataset.open(dataset) as store:
        boxes = Tables(store).targets_in("train")
    if not len(boxes):
        raise InputError(dataset, "its train split has no boxes to fit anchors to", "Add labelled images first.")
    return fit_to_boxes(boxes)


def fit_to_boxes(boxes: np.ndarray) -> AnchorFit:
    """As `fit_anchors`, for (n, 4) boxes in the pixels that the network sees; n must be 1 or more."""
    some = _thinned(boxes, _MAX_FITTED_BOXES)
    overlaps = np.array([[_best_overlaps(some, size, stride) for size in _CANDIDATES] for stride in STRIDES])
    # Recall comes first; the overlap itself decides among the many sizes that recall the same boxes.
    merits = _RECALL_WEIGHT * (overlaps >= MATCH_IOU) + overlaps
    side = np.sqrt(np.median(areas(some)))
    starts = [PAPER_SIZES, *(side * 2.0 ** (np.arange(4) - level) for level in range(4))]
    climbs = [_CANDIDATES[_climb(merits, np.array(start))] for start in starts]
    paper = score_anchors(boxes, PAPER_SIZES)
    scores = [paper, *(score_anchors(boxes, sizes) for sizes in sorted({tuple(c.tolist()) for c in climbs}))]
    return AnchorFit(len(boxes), max(scores, key=lambda score: (score.recall, score.mean_iou)), paper)


def score_anchors(boxes: np.ndarray, sizes: Sequence[int]) -> AnchorScore:
    some = _thinned(boxes, _MAX_SCORED_BOXES)
    best = np.max([_best_overlaps(some, size, stride) for size, stride in zip(sizes, STRIDES, strict=True)], axis=0)
    return AnchorScore(tuple(sizes), float(np.mean(best >= MATCH_IOU)), float(best.mean()))


def _thinned(boxes: np.ndarray, limit: int) -> np.ndarray:
    """At most `limit` boxes, spread evenly from the smallest to the largest."""
    return boxes[np.argsort(areas(boxes))[np.linspace(0, len(boxes) - 1, min(limit, len(boxes))).round().astype(int)]]


def _best_overlaps(boxes: np.ndarray, size: int, stride: int) -> np.ndarray:
    """Each box's IoU with the best of a level's nine anchors in the cell that holds its centre.

    The grid counts: an anchor of the right shape still misses a small box that falls between two cells' centres.
    """
    stretch = np.sqrt(ASPECT_RATIOS)
    shapes = np.concatenate([size * scale * np.column_stack([stretch, 1 / stretch]) for scale in SCALES])
    shared = np.ones((len(shapes), len(boxes)))
    for axis in range(2):
        low, high, half = boxes[:, axis], boxes[:, axis + 2], shapes[:, axis, None] / 2
        point = ((low + high) / 2 // stride + 0.5) * stride
        shared *= np.maximum(np.minimum(high, point + half) - np.maximum(low, point - half), 0)
    return (shared / (shapes.prod(axis=1)[:, None] + areas(boxes) - shared)).max(axis=0)


def _climb(merits: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Improve one level at a time, keeping sizes apart and in order. Returns indices into the candidates."""
    levels = np.arange(len(STRIDES))
    start = np.clip(start, _CANDIDATES[0] * 2.0**levels, _CANDIDATES[-1] / 2.0 ** levels[::-1])
    chosen = abs(_CANDIDATES - start[:, None]).argmin(axis=1)
    improved = True
    while improved:
        improved = False
        for level in levels:
            others = np.delete(merits[levels, chosen], level, axis=0).max(axis=0)
            totals = np.maximum(merits[level], others).sum(axis=1)
            below, _, above = [0, *_CANDIDATES[chosen], np.inf][level : level + 3]
            totals[(below * _MIN_STEP > _CANDIDATES) | (above < _CANDIDATES * _MIN_STEP)] = 0
            if totals.max() > totals[chosen[level]]:
                chosen[level], improved = totals.argmax(), True
    return chosen
