"""Placing and labelling crops. Most of a survey is healthy canopy, so they go where there is something to learn."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pwd_data.boxes import areas, centres, clip, sides
from pwd_models.network import Targets
from pwd_models.scpa_net.sentences import mean_vector
from pwd_models.training.images import Images, Shard
from pwd_models.training.recipe import Recipe

_WHOLE = 0.8  # of a box's area
_STRETCH = 0.4  # of the zoom, for each axis alone
_ALARM_SCORE, _ALARM_MARGIN, _ALARMS_KEPT = 0.15, 6, 1500
_CONFUSER_SHARE = 0.3  # of the negatives


class Place(NamedTuple):
    """Where a crop comes from, in an image's pixels at the working scale."""

    image: int
    origin: np.ndarray
    size: np.ndarray
    at_alarm: bool


class Cropper:
    """Places and labels crops, and remembers where the network has lately raised false alarms."""

    def __init__(self, images: Images, recipe: Recipe, tile: float, vectors: Mapping[str, Tensor] | None) -> None:
        self.images, self.recipe, self.tile, self.vectors = images, recipe, tile, vectors
        self.alarms: list[tuple[int, float, float]] = []

    def place(self, shard: Shard, side: int, rng: np.random.Generator) -> Place:
        recipe, choice = self.recipe, rng.random()
        negative = choice >= 1 - recipe.negative_share
        alarm = self.alarms[rng.integers(len(self.alarms))] if negative and self.alarms else None
        by = "boxes" if choice < recipe.target_share else "area"
        if negative and rng.random() < _CONFUSER_SHARE:
            by = "confusers"
        centre, reach, at_alarm = None, np.zeros(2), False
        if by != "area" and shard.has(by):
            index = shard.draw(by, rng)
            box = rng.choice(getattr(self.images.samples[index], by)) * self.images.scale
            centre, reach = centres(box), sides(box) / 2
        elif alarm and alarm[0] in shard.members:
            index, centre, at_alarm = alarm[0], np.array(alarm[1:]), True
        else:
            index = shard.draw("area", rng)

        extent = self.images.extent(index)
        zoom = np.exp(recipe.zoom * (rng.uniform(-1, 1) + _STRETCH * rng.uniform(-1, 1, 2)))
        size = (side / zoom).round().astype(int)
        if centre is None:
            centre = rng.uniform(0, extent)
        margin = np.clip(reach / size, 0.15, 0.5)  # Keeps the chosen crown whole.
        origin = np.clip(centre - size * rng.uniform(margin, 1 - margin), 0, np.maximum(extent - size, 0))
        return Place(index, origin.astype(int), size, at_alarm)

    def label(self, places: list[Place], side: int) -> tuple[Targets, Tensor | None]:
        """The boxes in crops of this side, and each crop's text vector: zeros if it has no tree."""
        kept, vectors = [], []
        for index, origin, size, _ in places:
            sample = self.images.samples[index]
            whole = (sample.boxes * self.images.scale - np.tile(origin, 2)) * np.tile(side / size, 2)
            boxes = clip(whole, (0, 0, side, side))
            seen, valid = areas(boxes) > 0, areas(boxes) > _WHOLE * areas(whole)
            kept.append((boxes[seen], sample.classes[seen], valid[seen], ~valid[seen]))
            if self.vectors is not None:
                vectors.append(mean_vector((sample.texts[box] for box in np.flatnonzero(valid)), self.vectors))
        return _pad(kept), torch.stack(vectors) if vectors else None

    def note_alarms(self, places: list[Place], points: np.ndarray, scores: np.ndarray) -> None:
        """Keep each crop's most certain false alarm. `points` (B, K, 2) are shares of its side, best first."""
        for place, shares, certainty in zip(places, points, scores, strict=True):
            found = (place.origin + shares * place.size)[certainty > _ALARM_SCORE]
            if place.at_alarm or not len(found):  # An alarm must not renew itself: it may be an unlabelled tree.
                continue
            trees = self.images.samples[place.image].boxes * self.images.scale
            near = (found[:, None] > trees[:, :2] - _ALARM_MARGIN) & (found[:, None] < trees[:, 2:] + _ALARM_MARGIN)
            self.alarms += [(place.image, x, y) for x, y in found[~near.all(2).any(1)][:1].tolist()]
        del self.alarms[:-_ALARMS_KEPT]


def _pad(crops: Sequence[tuple[np.ndarray, ...]]) -> Targets:
    """From each crop's own rows of the fields of `Targets`."""
    counts = np.array([len(fields[0]) for fields in crops])
    filled = np.arange(max(counts.max(), 1)) < counts[:, None]
    padded = [
        np.zeros((*filled.shape, 4), np.float32),
        *(np.zeros(filled.shape, kind) for kind in (np.int64, bool, bool)),
    ]
    for field, rows in zip(padded, zip(*crops, strict=True), strict=True):
        field[filled] = np.concatenate(rows)
    return Targets(*map(torch.from_numpy, padded))
