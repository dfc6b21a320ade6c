"""What must stay together, and where blocks may be cut."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from itertools import pairwise

import numpy as np

from pwd_data import boxes
from pwd_data.splitting.ground import NO_PAIRS, Ground, GroundScene, components
from pwd_data.splitting.runs import order_in_runs

# This many unplaced scenes of one size are taken for a camera's photos. They overlap, so blocks inside them would leak.
_PHOTOS_IN_A_FLIGHT = 5


class Layout:
    """Arrays over a Ground's images."""

    def __init__(self, ground: Ground, pairs: np.ndarray, keep_runs: bool) -> None:
        self.pairs = pairs  # images that must not be in two splits
        self.points = boxes.centres(ground.windows)  # where each lies on its plane
        self.planes = ground.scene_ids.copy()  # images of one plane have comparable points
        self.run_seams = NO_PAIRS  # the last and first image of two consecutive runs

        photos = _photos(ground.scenes)
        ties = [_chain(scene.images) for scene in ground.scenes if len(scene.images) > 1]
        ties += self._line_up(photos, keep_runs)
        welds = np.concatenate([NO_PAIRS, *_welds(ground, photos)])
        self.atoms = components(len(ground), welds)  # never cut
        self.regions = components(len(ground), np.concatenate([pairs, welds, *ties]))  # cut only if there are too few
        self._share_map(ground)
        self.points, self.planes = self.points[self.atoms], self.planes[self.atoms]

    def _line_up(self, photos: list[GroundScene], keep_runs: bool) -> list[np.ndarray]:
        """Put photos on a line in name order. Returns the pairs that tie runs together."""
        ties: list[np.ndarray] = []
        seams, rank = [], 0
        for sequence in order_in_runs([photo.source for photo in photos]):
            runs = []
            for run in sequence:
                for index in run:
                    self.points[photos[index].images], self.planes[photos[index].images] = (rank, 0), -1
                    rank += 1
                if keep_runs and (ungrouped := [photos[index].images for index in run if not photos[index].group]):
                    runs.append(np.concatenate(ungrouped))
            ties += map(_chain, runs)
            seams += [(before[-1], after[0]) for before, after in pairwise(runs)]
        self.run_seams = np.array(seams, np.int64).reshape(-1, 2)
        return ties

    def _share_map(self, ground: Ground) -> None:
        """Scenes that overlap are cut on the map. A lone scene is cut along its own rows and columns."""
        sizes = Counter(self.regions[scene.images[0]] for scene in ground.scenes)
        for plane, place in ((-2, "earth"), (-3, "grid")):
            shared = [s.images for s in ground.scenes if s.place == place and sizes[self.regions[s.images[0]]] > 1]
            if shared:
                images = np.concatenate(shared)
                self.points[images], self.planes[images] = ground.map_corners(images, place).mean(axis=1), plane


def _photos(scenes: list[GroundScene]) -> list[GroundScene]:
    unplaced = [scene for scene in scenes if scene.place is None]
    alike = Counter(tuple(sorted(scene.size)) for scene in unplaced)
    return [s for s in unplaced if len(s.images) == 1 or alike[tuple(sorted(s.size))] >= _PHOTOS_IN_A_FLIGHT]


def _welds(ground: Ground, photos: list[GroundScene]) -> list[np.ndarray]:
    together: dict[Hashable, list[int]] = defaultdict(list)
    copies = Counter(scene.digest for scene in ground.scenes if scene.digest)
    for scene in ground.scenes:
        if scene.group:
            together[scene.group].extend(scene.images)
        if scene.digest and copies[scene.digest] > 1:
            for image in scene.images:
                together[scene.digest, *ground.windows[image]].append(image)
    groups = [*map(np.array, together.values()), *(photo.images for photo in photos)]
    return [_chain(group) for group in groups if len(group) > 1]


def _chain(images: np.ndarray) -> np.ndarray:
    return np.column_stack([images[:-1], images[1:]])
