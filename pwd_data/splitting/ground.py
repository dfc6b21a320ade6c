"""Which images show the same ground."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pwd_data import boxes
from pwd_data.dataset import Dataset

_METRES_PER_RADIAN = 6_371_000
_MITRE_REACH = 3  # margins, which no corner of a widened footprint goes beyond
NO_PAIRS = np.empty((0, 2), np.int64)


class GroundScene(NamedTuple):
    id: int
    source: str
    short_side: int
    long_side: int
    place: str | None
    accuracy: float | None
    digest: str | None
    group: str | None
    images: np.ndarray  # indices into Ground's arrays


class Ground:
    """Where a dataset's images lie, as parallel arrays. Mosaics lie nowhere and are left out."""

    def __init__(self, dataset: Dataset) -> None:
        self.db = dataset.db
        with dataset.unchanging():
            rows = self.db.execute(
                "SELECT i.id, scene_id, checked, x, y, x + window_width, y + window_height, split, footprint "
                "FROM images i CROSS JOIN scenes s ON s.id = scene_id WHERE kind != 'mosaic' ORDER BY i.id"
            ).fetchall()
            scenes = self.db.execute(
                "SELECT id, source, min(width, height), max(width, height), place, accuracy, digest, ground "
                "FROM scenes ORDER BY id"
            ).fetchall()
        table = np.array([row[:7] for row in rows], float).reshape(-1, 7)
        self.ids, self.scene_ids = table[:, :2].T.astype(np.int64)
        self.checked, self.windows = table[:, 2] > 0, table[:, 3:]
        self.splits: list[str | None] = [row[7] for row in rows]
        self.footprints = np.frombuffer(b"".join(row[8] or bytes(64) for row in rows), "<f8").reshape(-1, 4, 2)
        order, keys = np.argsort(self.scene_ids, kind="stable"), [row[0] for row in scenes]
        starts, ends = (np.searchsorted(self.scene_ids[order], keys, side).tolist() for side in ("left", "right"))
        self.scenes = [
            GroundScene._make((*row, order[start:end]))
            for row, start, end in zip(scenes, starts, ends, strict=True)
            if start < end
        ]

    def __len__(self) -> int:
        return len(self.ids)

    def indices(self, image_ids: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.ids, image_ids)

    def by_position(self, among: np.ndarray) -> np.ndarray:
        """(n, 2) indices of images that may show one tree, where at least one of the two is marked in `among`."""
        pairs = np.concatenate([NO_PAIRS, *self._within_scenes(among), *self._copies(), *self._across_scenes(among)])
        first, second = pairs[(pairs[:, 0] != pairs[:, 1]) & among[pairs].any(axis=1)].T
        # Not np.unique, which hashes, and so takes ten times as long on millions of pairs.
        keys = np.sort(np.minimum(first, second) * len(self) + np.maximum(first, second))
        return np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], max(len(self), 1)))

    def by_content(self) -> np.ndarray:
        """(n, 2) indices of the images that `check` matched."""
        ids = np.array(self.db.execute("SELECT first_id, second_id FROM links").fetchall(), np.int64).reshape(-1, 2)
        return self.indices(ids[np.isin(ids, self.ids).all(axis=1)])

    def map_corners(self, images: np.ndarray, place: str) -> np.ndarray:
        """Footprints on a plane that keeps shapes: Mercator in radians for the Earth."""
        corners = self.footprints[images]
        if place != "earth":
            return corners
        longitude = np.unwrap(np.radians(corners[..., 0]), axis=1)
        return np.stack([longitude, np.arcsinh(np.tan(np.radians(corners[..., 1])))], axis=-1)

    def _within_scenes(self, among: np.ndarray) -> Iterator[np.ndarray]:
        for scene in self.scenes:
            if len(scene.images) == 1 or not among[scene.images].any():
                continue
            windows = self.windows[scene.images]
            yield scene.images[np.column_stack(boxes.overlapping(windows, windows))]
            # Tiles that share no pixel can still each show a part of one crown.
            crowns = self.db.execute("SELECT xmin, ymin, xmax, ymax FROM labels WHERE scene_id = ?", (scene.id,))
            crown, window = boxes.overlapping(boxes.as_boxes(crowns.fetchall()), windows)
            for gap in range(1, np.bincount(crown, minlength=1).max()):
                yield scene.images[np.column_stack([window[gap:], window[:-gap]])[crown[gap:] == crown[:-gap]]]

    def _copies(self) -> Iterator[np.ndarray]:
        originals: dict[str, GroundScene] = {}
        for scene in self.scenes:
            if scene.digest and (original := originals.setdefault(scene.digest, scene)) is not scene:
                here, there = boxes.overlapping(self.windows[scene.images], self.windows[original.images])
                yield np.column_stack([scene.images[here], original.images[there]])

    def _across_scenes(self, among: np.ndarray) -> Iterator[np.ndarray]:
        for place in ("earth", "grid"):
            scenes = [scene for scene in self.scenes if scene.place == place]
            if len(scenes) < 2:
                continue
            import shapely

            images = np.concatenate([scene.images for scene in scenes])
            margins = np.repeat([scene.accuracy or 0.0 for scene in scenes], [len(scene.images) for scene in scenes])
            if place == "earth":
                margins /= _METRES_PER_RADIAN * np.cos(np.radians(self.footprints[images, 0, 1]))
            corners = self.map_corners(images, place)
            # Exact shapes are costly, so they are made only where bounding boxes of two scenes meet.
            reach = _MITRE_REACH * margins[:, None]
            bounds = shapely.box(*(corners.min(axis=1) - reach).T, *(corners.max(axis=1) + reach).T)
            tree, shapes = shapely.STRtree(bounds), np.full(len(images), None)
            asked = np.flatnonzero(among[images])
            for chunk in np.array_split(asked, len(asked) // 10_000 + 1):
                found, other = tree.query(bounds[chunk])
                pairs = np.column_stack([chunk[found], other])
                first, second = images[pairs].T
                pairs = pairs[(self.scene_ids[first] != self.scene_ids[second]) & ((first < second) | ~among[second])]
                new = np.flatnonzero(
                    (np.bincount(pairs.ravel(), minlength=len(shapes)) > 0) & shapely.is_missing(shapes)
                )
                hulls = shapely.convex_hull(shapely.linestrings(corners[new]))
                shapes[new] = shapely.buffer(hulls, margins[new], join_style="mitre", mitre_limit=2)
                shapely.prepare(shapes[new])
                yield images[pairs[shapely.intersects(*shapes[pairs].T)]]


def overlapping_pairs(dataset: Dataset) -> np.ndarray:
    """(n, 2) ids of images that may show one tree, judged by windows, footprints and identical source files."""
    ground = Ground(dataset)
    return ground.ids[ground.by_position(np.ones(len(ground), bool))]


def components(count: int, pairs: np.ndarray) -> np.ndarray:
    """For each of `count` things, the lowest index among all that `pairs` connect it with.

    SciPy has this, but importing it would add a tenth to the time of a small `tile`.
    """
    roots = np.arange(count)
    while len(pairs := np.sort(roots[pairs[roots[pairs[:, 0]] != roots[pairs[:, 1]]]], axis=1)):
        np.minimum.at(roots, pairs[:, 1], pairs[:, 0])
        while (roots[roots] != roots).any():
            roots = roots[roots]
    return roots
