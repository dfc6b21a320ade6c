"""Crowns as one tile or one scene shows them, and joining those that are the same tree."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np


@dataclass(frozen=True)
class Sightings:
    """Parallel arrays, indexed like NumPy."""

    boxes: np.ndarray  # (n, 4)
    class_scores: np.ndarray  # (n, classes)
    pictures: np.ndarray  # (n,) the number of each crown's picture in the journal

    @property
    def scores(self) -> np.ndarray:
        return self.class_scores.max(axis=1)

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, index: np.ndarray) -> "Sightings":
        return Sightings(self.boxes[index], self.class_scores[index], self.pictures[index])

    @classmethod
    def none(cls, classes: int) -> "Sightings":
        return cls(np.empty((0, 4)), np.empty((0, classes)), np.empty(0, int))

    @classmethod
    def joined(cls, parts: Sequence["Sightings"]) -> "Sightings":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def group_sightings(seen_in: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The tree number of each sighting, from (m, 2) pairs that may be one tree, the likeliest first.

    No tree gets two sightings from the same picture: what one picture shows as two crowns stays two, however close.
    """
    # Most sightings are in no pair, and need no Python object.
    paired, pairs = np.unique(pairs, return_inverse=True)
    leader = list(range(len(paired)))
    pictures: list[tuple[int, ...]] = [(picture,) for picture in seen_in[paired].tolist()]

    def find(index: int) -> int:
        while leader[index] != index:
            index = leader[index]
        return index

    for pair in pairs.reshape(-1, 2):
        first, second = sorted(map(find, pair.tolist()))
        if set(pictures[first]).isdisjoint(pictures[second]):
            leader[second] = first
            pictures[first] += pictures[second]
    trees = np.arange(len(seen_in))
    trees[paired] = paired[[find(index) for index in range(len(paired))]]
    return np.unique(trees, return_inverse=True)[1]


def group_mean(trees: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted mean of (n, k) values for each tree."""
    sums = np.column_stack([np.bincount(trees, column * weights) for column in values.T])
    return sums / np.bincount(trees, weights)[:, None]


def group_best(trees: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """The index of each tree's sighting with the most merit."""
    order = np.lexsort((-merit, trees))
    return order[np.unique(trees[order], return_index=True)[1]]


def group_bounds(trees: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The box around all of each tree's boxes."""
    bounds = np.full((trees.max() + 1, 4), np.inf)
    np.minimum.at(bounds, trees, boxes * (1, 1, -1, -1))
    return bounds * (1, 1, -1, -1)


def group_scores(trees: np.ndarray, class_scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each tree's class scores: all sightings vote on the class, and the surest sets the score."""
    votes = group_mean(trees, class_scores, weights)
    scores = class_scores.max(axis=1)
    return votes * (scores[group_best(trees, scores)] / votes.max(axis=1))[:, None]
