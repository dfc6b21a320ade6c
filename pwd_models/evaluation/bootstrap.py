"""How far mAP50 would move on other ground. Tiles of one scene are not independent, so scenes are resampled."""

import numpy as np

from pwd_models.evaluation.coco import Boxes

DRAWS = 500
MIN_SCENES = 3
_RECALLS = np.linspace(0, 1, 101)


def weighted_map50(true: Boxes, found: Boxes, hits: np.ndarray, weights: np.ndarray) -> float:
    """COCO's mAP50 from its own matches, counting each image `weights` times. `found` is sorted by score."""
    averages = []
    for class_id in np.unique(true.classes[weights[true.images] > 0]):
        own = (found.classes == class_id) & (weights[found.images] > 0)
        counted = weights[found.images[own]]
        right = np.cumsum(counted * hits[own])
        envelope = np.maximum.accumulate((right / np.cumsum(counted))[::-1])[::-1]
        recall = right / weights[true.images[true.classes == class_id]].sum()
        averages.append(np.append(envelope, 0)[np.searchsorted(recall, _RECALLS)].mean())
    return float(np.mean(averages)) if averages else np.nan


def map50_interval(true: Boxes, found: Boxes, hits: np.ndarray, grounds: list[str]) -> tuple[float, float] | None:
    """The 95% interval, given each image's ground. None if there are too few scenes to resample."""
    names, scene_of = np.unique(grounds, return_inverse=True)
    if len(names) < MIN_SCENES or not len(true):
        return None
    order = np.argsort(-found.scores, kind="stable")
    found, hits = found[order], hits[order]
    draws = np.random.default_rng(0).multinomial(len(names), np.full(len(names), 1 / len(names)), DRAWS)
    low, high = np.nanpercentile([weighted_map50(true, found, hits, draw[scene_of]) for draw in draws], [2.5, 97.5])
    return float(low), float(high)
