"""From a detector's dense output to one box per tree. NumPy only, so that every runtime shares it."""

from dataclasses import dataclass

import numpy as np

from pwd_data.boxes import areas, clip, iou

SAME_TREE_IOU = 0.45
_TWIN_IOU = 0.6
MAX_CANDIDATES = 3000
"""Per image. A tile of closed canopy has about ten candidates for each of its hundred crowns."""


@dataclass(frozen=True)
class Detections:
    """The trees found in one image, most certain first."""

    boxes: np.ndarray  # (n, 4) xyxy
    class_scores: np.ndarray  # (n, classes)

    @property
    def scores(self) -> np.ndarray:
        return self.class_scores.max(1)

    @property
    def classes(self) -> np.ndarray:
        return self.class_scores.argmax(1)

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, index: np.ndarray | slice) -> "Detections":
        return Detections(self.boxes[index], self.class_scores[index])


def suppress(boxes: np.ndarray, scores: np.ndarray, width: int, height: int, min_score: float) -> Detections:
    """Non-maximum suppression of one image's boxes (N, 4) and scores (N, classes).

    Classes suppress each other, since a crown is one tree whatever its stage. Each kept box is the score-weighted
    mean of the boxes that agree with it, which is steadier than the best box alone.
    """
    best = scores.max(1)
    # Boxes below the threshold still vote, so that a tree's box hardly depends on the threshold.
    order = np.flatnonzero(best >= min_score / 4)
    order = order[np.argsort(-best[order], kind="stable")[:MAX_CANDIDATES]]
    candidates = Detections(clip(boxes[order].astype(np.float64), (0, 0, width, height)), scores[order])
    candidates = candidates[areas(candidates.boxes) > 1e-6]
    weights = candidates.scores
    open_ = weights >= min_score
    kept, voted = [], []
    while open_.any():
        leader = int(open_.argmax())
        same_tree = iou(candidates.boxes[leader : leader + 1], candidates.boxes)[0] > SAME_TREE_IOU
        open_ &= ~same_tree
        votes = weights * same_tree
        kept.append(leader)
        voted.append(votes @ candidates.boxes / votes.sum(dtype=np.float64))
    return Detections(np.reshape(voted, (-1, 4)), candidates.class_scores[kept])


def without_twins(found: Detections) -> Detections:
    """For a crew's list: the vote can draw a weaker box onto a tree that a stronger one has already."""
    return found[np.flatnonzero(~np.triu(iou(found.boxes, found.boxes) > _TWIN_IOU, 1).any(axis=0))]
