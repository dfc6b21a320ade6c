"""One tree for each crown, from shapes that were drawn on overlapping tiles and the scene's own labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pwd_data import boxes
from pwd_data.labels import Label

_SAME_TREE_IOU = 0.4  # of the parts of two shapes that lie on the ground that both sheets show
_EDGE_PIXELS = 2.0  # a shape that ends this near its sheet's edge may be cut
_PLAINLY_SEEN = 0.7  # a scene's label that is this visible on a tile, and was not drawn there, was deleted


class Sheet(NamedTuple):
    """What was drawn on one tile, in the scene's pixels."""

    window: np.ndarray  # as a box
    labels: Sequence[Label]


@dataclass
class Merged:
    trees: list[Label] = field(default_factory=list)
    tree_of: list[list[int]] = field(default_factory=list)  # for each shape of each sheet, its index in `trees`
    deleted: list[Label] = field(default_factory=list)  # of the scene's own labels


def merge_sheets(own: Sequence[Label], sheets: Sequence[Sheet]) -> Merged:
    """`sheets` come oldest first. Two shapes of one sheet are always two trees."""
    everywhere = np.array([-np.inf, -np.inf, np.inf, np.inf])
    layers = [Sheet(everywhere, own), *sheets]
    shapes = [label for layer in layers for label in layer.labels]
    sheet_of = np.repeat(np.arange(len(layers)), [len(layer.labels) for layer in layers])
    outlines = boxes.as_boxes([label.box for label in shapes])
    windows = np.array([layer.window for layer in layers])

    merged, tree_of = Merged(), np.zeros(len(shapes), np.int64)
    label, window = boxes.overlapping(outlines[: len(own)], windows[1:])
    visible = boxes.areas(boxes.clip(outlines[label], windows[1:][window])) / boxes.areas(outlines[label])
    plainly_seen = set(label[visible >= _PLAINLY_SEEN].tolist())
    for members in _group(outlines, sheet_of, windows):
        if len(members) == 1 and members[0] in plainly_seen:
            merged.deleted.append(shapes[members[0]])
            continue
        tree_of[members] = len(merged.trees)
        merged.trees.append(_one_tree([shapes[m] for m in members], windows[sheet_of[members]]))
    merged.tree_of = [
        part.tolist() for part in np.split(tree_of, np.cumsum([len(each.labels) for each in layers]))[1:-1]
    ]
    return merged


def _group(outlines: np.ndarray, sheet_of: np.ndarray, windows: np.ndarray) -> list[list[int]]:
    first, second = boxes.overlapping(outlines, outlines)
    apart = sheet_of[first] < sheet_of[second]
    first, second = first[apart], second[apart]
    common = boxes.clip(windows[sheet_of[first]], windows[sheet_of[second]])
    likeness = boxes.paired_iou(boxes.clip(outlines[first], common), boxes.clip(outlines[second], common))
    groups = {index: [index] for index in range(len(outlines))}
    for pair in np.argsort(-likeness, kind="stable")[: int((likeness >= _SAME_TREE_IOU).sum())]:
        ours, theirs = groups[first[pair]], groups[second[pair]]
        if set(sheet_of[ours]).isdisjoint(sheet_of[theirs]):
            groups |= dict.fromkeys(ours + theirs, sorted(ours + theirs))
    return [members for index, members in groups.items() if members[0] == index]


def _one_tree(parts: list[Label], windows: np.ndarray) -> Label:
    """Named as it was last drawn, and outlined as it was last drawn whole."""
    outlines = boxes.as_boxes([part.box for part in parts])
    whole = np.flatnonzero((abs(outlines - windows) > _EDGE_PIXELS).all(axis=1))
    latest = parts[-1]
    # Two stages of one name are a correction; a stage left unticked on one tile is not.
    stage = next((part.stage for part in reversed(parts) if part.stage and part.name == latest.name), None)
    if len(whole) or len(parts) == 1:
        return parts[whole[-1] if len(whole) else 0]._replace(name=latest.name, stage=stage)
    (left, top), (right, bottom) = outlines[:, :2].min(axis=0).tolist(), outlines[:, 2:].max(axis=0).tolist()
    return Label(latest.name, (left, top, right, bottom), (), stage)
