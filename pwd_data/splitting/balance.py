"""How good an assignment is: splits of the asked size, alike in what they hold, with little ground lost."""

from collections.abc import Sequence

import numpy as np

from pwd_data import boxes
from pwd_data.dataset.arrays import UNSTAGED, Tables
from pwd_data.splitting.ground import Ground

TRAIN, VAL, TEST, SET_ASIDE, UNASSIGNED = range(5)  # as in SPLIT_CODES
_IMAGES, _TARGETS = 0, 1  # columns of the contents
_MOST_CLASSES = 16
# A split without images or targets is useless, so that outweighs any imbalance; train matters most, then val.
_VITAL = 10.0
_LEARNED_GROUPS, _UNLEARNED = (4, 7), 3.0  # classes and platforms: one that train lacks cannot be learned at all
_SPLIT_IMPORTANCE = np.array([[9.0], [3.0], [1.0]])
# The part of its due images and targets that train, val and test must each get from whole scenes.
_FAIR_PART = np.array([(0.7, 0.5), (0.4, 0.25), (0.4, 0.25)])


class Balance:
    def __init__(self, ground: Ground, tables: Tables, ratios: Sequence[float]) -> None:
        self.ratios = np.asarray(ratios, float)
        is_ground = ~tables.images["mosaic"]
        own = (is_ground & tables.images["checked"])[tables.box_image] & tables.box_is_target
        image = (np.cumsum(is_ground) - 1)[tables.box_image[own]]
        stages = np.where(tables.boxes["estimated"], UNSTAGED, tables.boxes["stage"])[own]
        platforms = np.unique(tables.images["platform"][is_ground].astype(str), return_inverse=True)[1]

        def per_image(kinds: np.ndarray, images: np.ndarray = image) -> np.ndarray:
            width = int(kinds.max(initial=0)) + 1
            counts = np.bincount(images * width + kinds, minlength=len(ground) * width).reshape(-1, width)
            return counts[:, counts.any(axis=0)]

        targets = np.bincount(image, minlength=len(ground))
        counted = ground.checked if ground.checked.any() else ~ground.checked
        # Columns, the weight of their imbalance, and the cost of a split that has none.
        groups = [
            (counted[:, None], 1.5, _VITAL),
            (targets[:, None], 1.5, _VITAL),
            ((ground.checked & (targets == 0))[:, None], 0.1, 0.3),
            (~counted[:, None], 0.5, 0.05),
            (per_image(np.minimum(tables.boxes["class_id"][own], _MOST_CLASSES)), 0.6, 0.2),
            (per_image(boxes.size_classes(boxes.areas(tables.boxes["box"])[own])), 0.3, 0.01),
            (per_image(stages), 0.3, 0.02),
            (per_image(platforms[counted], np.flatnonzero(counted)), 0.6, 0.2),
        ]
        self.contents = np.hstack([columns for columns, _, _ in groups]).astype(float)  # (images, kinds)
        self.total = self.contents.sum(axis=0)
        widths = [columns.shape[1] for columns, _, _ in groups]
        present = self.total > 0
        self.weights = np.repeat([weight / max(c.shape[1], 1) for c, weight, _ in groups], widths) * present
        absence = np.repeat([cost / max(c.shape[1], 1) for c, _, cost in groups], widths) * present
        self._absence = absence * np.where(absence == _VITAL, _SPLIT_IMPORTANCE, 1) * (self.ratios[:, None] > 0)
        self._to_learn = np.repeat(np.isin(np.arange(len(groups)), _LEARNED_GROUPS), widths)
        self._absence[TRAIN, self._to_learn] = _UNLEARNED

    def totals(self, assignment: np.ndarray) -> np.ndarray:
        """(3, kinds): what each split holds."""
        return np.stack([self.contents[assignment == split].sum(axis=0) for split in (TRAIN, VAL, TEST)])

    def cost(self, totals: np.ndarray) -> np.ndarray:
        """Lower is better. Takes (..., 3, kinds), so that many candidates are judged at once."""
        kept = totals.sum(axis=-2)
        wanted = self.ratios[:, None]
        imbalance = ((totals / np.maximum(kept, 1)[..., None, :] - wanted) ** 2 / np.maximum(wanted, 1e-6)).sum(axis=-2)
        lost = 1 - kept / np.maximum(self.total, 1)
        return (imbalance + lost / 2) @ self.weights + ((totals < 0.5) * self._absence).sum(axis=(-2, -1))

    def unlearned(self, assignment: np.ndarray) -> np.ndarray:
        """Marks the images that show a class or platform of which train has nothing."""
        return self.contents @ (self._to_learn & (self.totals(assignment)[TRAIN] == 0)) > 0

    def is_fair(self, totals: np.ndarray) -> bool:
        """Whether each split has targets and roughly its share, so that cutting scenes is not worth the loss."""
        columns = [_IMAGES, _TARGETS]
        has_shares = (totals[:, columns] >= self.total[columns] * self.ratios[:, None] * _FAIR_PART).all()
        return bool(has_shares and totals[TRAIN, self._to_learn].all())
