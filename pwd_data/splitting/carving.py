"""Cutting blocks for val and test out of large regions."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from pwd_data.splitting.balance import SET_ASIDE, TRAIN, Balance
from pwd_data.splitting.layout import Layout

_MOST_BLOCKS = 4  # for each split
_MOST_REGIONS = 6
_INNER_SEEDS = 6
_WHIM = 0.02  # lets the seed choose between blocks that are nearly as good
# How fast distance grows across and down: squares, oblongs and full-length strips.
_SHAPES = np.array([(1, 1), (1, 0.5), (0.5, 1), (1, 0), (0, 1)])


class Carver:
    def __init__(self, layout: Layout, balance: Balance, movable: np.ndarray, random: np.random.Generator) -> None:
        self.layout, self.balance, self.movable, self.random = layout, balance, movable, random
        self._rarity = balance.contents @ (1 / np.maximum(balance.total, 1))
        # One number for each region and plane; a block lies in one such field.
        self._fields = layout.regions * (np.ptp(layout.planes) + 1) + layout.planes - layout.planes.min()
        own = np.arange(len(movable))
        source, target = np.concatenate([layout.pairs, layout.pairs[:, ::-1], np.column_stack([own, own])]).T
        order = np.argsort(source, kind="stable")
        self._neighbours, self._starts = target[order], np.searchsorted(source[order], own)

    def carve(self, assignment: np.ndarray, splits: Sequence[int]) -> np.ndarray:
        """Give each of `splits` blocks of train's ground, and set aside the train images that touch them."""
        for _ in range(_MOST_BLOCKS):
            before = assignment
            for split in splits:
                assignment = self._add_block(assignment, split)
            if assignment is before:
                break
        return assignment

    def _nearest(self, values: np.ndarray) -> np.ndarray:
        """The least value among each image and those that share ground with it."""
        return np.minimum.reduceat(values[self._neighbours], self._starts)

    def _add_block(self, assignment: np.ndarray, split: int) -> np.ndarray:
        totals = self.balance.totals(assignment)
        in_train = assignment == TRAIN
        gives_way = (self.movable & in_train) | (assignment == SET_ASIDE) | (assignment == split)
        eligible = self.movable & (assignment != split) & self._nearest(gives_way)
        # An atom moves whole or not at all.
        eligible &= ~np.isin(self.layout.atoms, self.layout.atoms[~eligible & (assignment != SET_ASIDE)])
        best, best_cost = assignment, float(self.balance.cost(totals)) - _WHIM / 2
        for distance in self._distances(eligible):
            # A block is all within some radius. Running sums judge every radius at once.
            touched = np.where(in_train, self._nearest(distance), np.inf)
            radii = np.unique(distance[np.isfinite(distance)])
            radii = radii[_ranks_to_try(len(radii))]
            trials = np.repeat(totals[None], len(radii), axis=0)
            trials[:, split] += self._within(distance, radii)
            trials[:, TRAIN] -= self._within(touched, radii)
            costs = self.balance.cost(trials) + self.random.uniform(0, _WHIM)
            if costs.min() < best_cost:
                radius, best_cost = radii[costs.argmin()], costs.min()
                best = np.where(distance <= radius, split, np.where(touched <= radius, SET_ASIDE, assignment))
        return best

    def _within(self, distance: np.ndarray, radii: np.ndarray) -> np.ndarray:
        """(radii, kinds): what the images within each radius hold."""
        near = np.flatnonzero(distance <= radii[-1])
        kinds = self.balance.contents.shape[1]
        cells = np.searchsorted(radii, distance[near])[:, None] * kinds + np.arange(kinds)
        sums = np.bincount(cells.ravel(), self.balance.contents.take(near, axis=0).ravel(), len(radii) * kinds)
        return sums.reshape(-1, kinds).cumsum(axis=0)

    def _distances(self, eligible: np.ndarray) -> Iterator[np.ndarray]:
        """For each possible block, every image's distance from its seed; infinite where it cannot join."""
        known, sizes = np.unique(self._fields[eligible], return_counts=True)
        for field in known[np.argsort(-sizes, kind="stable")[:_MOST_REGIONS]]:
            images = np.flatnonzero(eligible & (self._fields == field))
            points, rarity = self.layout.points[images], self._rarity[images]
            # A corner loses the fewest tiles, but the targets may all lie elsewhere.
            corners = np.argmax(points @ [(1, 1, -1, -1), (1, -1, 1, -1)], axis=0)
            inner = self.random.choice(len(images), _INNER_SEEDS, p=rarity / rarity.sum())
            for seed in np.unique([*corners, *inner]):
                across, down = np.abs(points - points[seed]).T
                for wide, tall in _SHAPES:
                    distance = np.full(len(eligible), np.inf)
                    distance[images] = np.maximum(across * wide, down * tall)
                    yield distance


@lru_cache(maxsize=256)
def _ranks_to_try(count: int) -> np.ndarray:
    """All of the first few radii, and ever fewer of the later ones."""
    return np.unique(np.geomspace(1, count, 200).astype(int)) - 1
