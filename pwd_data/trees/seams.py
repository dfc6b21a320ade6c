"""One box for each crown of a scene, from the boxes of its overlapping tiles."""

from collections.abc import Sequence

import numpy as np

from pwd_data.boxes import areas, as_boxes, clip, overlapping, sides
from pwd_data.trees.sightings import Sightings, group_best, group_bounds, group_mean, group_scores, group_sightings
from pwd_data.windows import Window

# A detector ends a cut crown's box near the tile's edge, not exactly on it.
EDGE_PX = 3.0
_SAME_CROWN_IOU = 0.3
_BOXES_AT_ONCE = 50_000  # bounds the memory of the search for pairs


def merge_tiles(
    windows: Sequence[Window], counts: Sequence[int] | np.ndarray, sightings: Sightings, width: int, height: int
) -> Sightings:
    """Merge the sightings, in the scene's pixels, `counts` from each window in turn. Those with none count too.

    Two boxes are compared only on the ground that both tiles saw, so a fragment matches its whole crown and not
    the neighbour that it touches.
    """
    if not len(sightings):
        return sightings
    tiles = as_boxes([window.box for window in windows])
    # Nothing is cut at the scene's own border, as far as another tile could help.
    tiles = np.where(tiles == (0, 0, width, height), (-width, -height, 2 * width, 2 * height), tiles)
    seen_in = np.repeat(np.arange(len(tiles)), counts)
    boxes, margins = sightings.boxes, _margins(sightings.boxes, tiles[seen_in])
    is_whole = margins > EDGE_PX
    trees = group_sightings(seen_in, _likely_pairs(boxes, tiles[seen_in], seen_in, is_whole))

    has_whole = np.bincount(trees, is_whole) > 0
    # A box with ground all round it is the most exact. A crown that no tile holds is the sum of its fragments.
    room = np.clip(margins / sides(boxes).max(axis=1), 1e-3, 0.5) ** 2
    weights = sightings.scores * np.where(has_whole[trees], room * is_whole, areas(boxes))
    merged = np.where(has_whole[:, None], group_mean(trees, boxes, weights), group_bounds(trees, boxes))
    scores = group_scores(trees, sightings.class_scores, weights)
    keep = has_whole.copy()
    keep[~has_whole] = ~_fits_in_a_tile(merged[~has_whole], tiles)
    return Sightings(merged, scores, sightings.pictures[group_best(trees, weights)])[keep]


def _margins(boxes: np.ndarray, tiles: np.ndarray) -> np.ndarray:
    return ((boxes - tiles) * (1, 1, -1, -1)).min(axis=1)


def _likely_pairs(boxes: np.ndarray, tiles: np.ndarray, seen_in: np.ndarray, is_whole: np.ndarray) -> np.ndarray:
    pairs = np.vstack([_meeting(boxes, seen_in, start) for start in range(0, len(boxes), _BOXES_AT_ONCE)])
    first, second = pairs.T
    shared = areas(clip(boxes[first], boxes[second]))
    comparable = areas(clip(boxes[first], tiles[second])) + areas(clip(boxes[second], tiles[first]))
    comparable = np.where(is_whole[first] & is_whole[second], areas(boxes[first]) + areas(boxes[second]), comparable)
    agreement = shared / np.maximum(comparable - shared, 1e-9)
    order = np.lexsort((second, first, -shared, -agreement.round(4)))
    return pairs[order[agreement[order] >= _SAME_CROWN_IOU]]


def _meeting(boxes: np.ndarray, seen_in: np.ndarray, start: int) -> np.ndarray:
    """Pairs of one of the next boxes from `start`, which lie near each other, and a box of a later tile."""
    own = boxes[start : start + _BOXES_AT_ONCE]
    near = start + np.flatnonzero((boxes[start:, 1] < own[:, 3].max()) & (boxes[start:, 3] > own[:, 1].min()))
    first, second = overlapping(own, boxes[near])
    pairs = np.column_stack([start + first, near[second]])
    return pairs[seen_in[pairs[:, 0]] < seen_in[pairs[:, 1]]]


def _fits_in_a_tile(boxes: np.ndarray, tiles: np.ndarray) -> np.ndarray:
    """A fragment that fits in another tile was judged there with its surroundings, and that verdict stands."""
    box, tile = overlapping(boxes, tiles)
    # Twice the edge, so that a crown which that tile may have shown as cut is not lost from both.
    return np.bincount(box, _margins(boxes[box], tiles[tile]) > 2 * EDGE_PX, len(boxes)) > 0
