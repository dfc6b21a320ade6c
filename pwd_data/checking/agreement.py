"""Trees that two checked images both show, and that are not labelled alike in them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import cv2
import numpy as np

from pwd_data import boxes
from pwd_data.checking.content import Link
from pwd_data.checking.findings import Finding
from pwd_data.dataset import Dataset
from pwd_data.dataset.arrays import Tables

_PLAINLY_SEEN = 0.9  # of a tree's box
_SAME_TREE_IOU = 0.5
_PARALLAX = 0.02 * np.array([-1, -1, 1, 1])  # widens a box, in shares of an image's sides
_IMAGES = """SELECT i.id, s.id, i.file, coalesce(d.file, s.label_file), i.width, i.height, x, y, x + window_width,
    y + window_height FROM images i JOIN scenes s ON s.id = scene_id LEFT JOIN drawings d ON d.image_id = i.id
    WHERE checked AND i.id NOT IN (SELECT image_id FROM chips)"""


class _Image(NamedTuple):
    file: str
    label_file: str | None
    size: np.ndarray  # width, height, width, height
    window: np.ndarray  # as a box
    trees: np.ndarray  # rows of `Tables.boxes`

    @property
    def shares(self) -> np.ndarray:
        """Its boxes in shares of its sides."""
        return self.trees["box"] / self.size

    def finding(self, shares: np.ndarray, message: str) -> Finding:
        box = tuple((shares.clip(0, 1) * self.size).round(1).tolist())
        return Finding("labelled_differently", message, self.file, box, self.label_file)


def check_agreement(store: Dataset, links: Mapping[tuple[int, int], Link]) -> Iterator[Finding]:
    """Compares the images that `links` join, and the tiles of a scene on which people have drawn."""
    reported: dict[str | None, list[np.ndarray]] = defaultdict(list)
    for finding in _differences(store, links):
        box, earlier = boxes.as_boxes(finding.box or ()), reported[finding.image]
        if not (boxes.iou(box, boxes.as_boxes(earlier)) >= _SAME_TREE_IOU).any():  # several neighbours may show it
            earlier.append(box[0])
            yield finding


def _differences(store: Dataset, links: Mapping[tuple[int, int], Link]) -> Iterator[Finding]:
    drawn_on = {key for (key,) in store.db.execute("SELECT scene_id FROM drawings JOIN images ON id = image_id")}
    linked, table = {key for pair in links for key in pair}, Tables(store).boxes
    names, owners = [*(f'"{name}"' for name in store.class_names()), "background"], table["image"].copy()
    images, scenes = {}, defaultdict(list)
    for key, scene_id, file, label_file, width, height, *window in store.db.execute(_IMAGES):
        if key in linked or scene_id in drawn_on:
            trees = table[slice(*owners.searchsorted([key, key + 1]))]
            images[key] = _Image(file, label_file, np.array([width, height] * 2), np.array(window, float), trees)
            scenes[scene_id].append(images[key])
    for scene_id in sorted(drawn_on & scenes.keys()):
        yield from _within_scene(scenes[scene_id], names)
    for (first, second), (_, alignment) in links.items():
        if first in images and second in images:
            yield from _renamed(images[first], images[second], alignment, names)
            yield from _missing(images[first], images[second], alignment, names)
            yield from _missing(images[second], images[first], cv2.invertAffineTransform(alignment), names)


def _within_scene(tiles: list[_Image], names: list[str]) -> Iterator[Finding]:
    """A scene's trees have one name each, so its tiles can differ only in which of them they have."""
    windows = np.array([tile.window for tile in tiles])
    origins, sides = np.tile(windows[:, :2], 2), np.tile(boxes.sides(windows), 2)
    for first, second in zip(*boxes.overlapping(windows, windows), strict=True):
        ours, theirs = tiles[first], tiles[second]
        moved = (ours.shares * sides[first] + origins[first] - origins[second]) / sides[second]
        is_missing = _is_plain(ours, moved) & ~np.isin(ours.trees["label"], theirs.trees["label"])
        yield from _unboxed(ours, theirs, moved, is_missing, names)


def _missing(ours: _Image, theirs: _Image, alignment: np.ndarray, names: list[str]) -> Iterator[Finding]:
    moved = _moved(ours, alignment)
    is_missing = _is_plain(ours, moved) & ~boxes.shared_areas(moved + _PARALLAX, theirs.shares).any(axis=1)
    return _unboxed(ours, theirs, moved, is_missing, names)


def _unboxed(
    ours: _Image, theirs: _Image, moved: np.ndarray, is_missing: np.ndarray, names: list[str]
) -> Iterator[Finding]:
    for class_id, shares in zip(ours.trees["class_id"][is_missing], moved[is_missing], strict=True):
        yield theirs.finding(shares, f"{names[class_id]} in {ours.file} has no box here.")


def _renamed(ours: _Image, theirs: _Image, alignment: np.ndarray, names: list[str]) -> Iterator[Finding]:
    our_classes, their_classes = ours.trees["class_id"], theirs.trees["class_id"]
    is_twin = boxes.iou(_moved(ours, alignment), theirs.shares) >= _SAME_TREE_IOU
    for tree, twin in np.argwhere(is_twin & (our_classes[:, None] != their_classes)):
        message = f"{names[our_classes[tree]]} in {ours.file} is {names[their_classes[twin]]} here."
        yield theirs.finding(theirs.shares[twin], message)


def _moved(image: _Image, alignment: np.ndarray) -> np.ndarray:
    corners = boxes.corners(image.shares) @ alignment[:, :2].T + alignment[:, 2]
    return np.hstack([corners.min(axis=1), corners.max(axis=1)])


def _is_plain(ours: _Image, moved: np.ndarray) -> np.ndarray:
    """Marks our targets that lie in the other image nearly whole."""
    seen = ours.trees["visible"] * boxes.areas(moved.clip(0, 1))
    return (ours.trees["class_id"] >= 0) & (seen >= _PLAINLY_SEEN * boxes.areas(moved))
