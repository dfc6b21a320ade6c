"""What must stay together, and where blocks may be cut."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from itertools import compress, pairwise

import numpy as np

from pwd_data import boxes
from pwd_data.splitting.ground import NO_PAIRS, Ground, GroundScene, components
from pwd_data.splitting.runs import order_in_runs

# This many unplaced scenes of one size are taken for a camera's photos. They overlap, so blocks inside them would leak.
_PHOTOS_IN_A_FLIGHT = 5


class Layout:
    """Arrays over a Ground's images."""

    def __init__(self, ground: Ground, free: np.ndarray, keep_runs: bool) -> None:
        """`free` marks the images that are to be assigned."""
        self.pairs = np.concatenate([ground.by_position(free), ground.by_content()])  # must not be in two splits
        self.points = boxes.centres(ground.windows)  # where each lies on its plane
        self.planes = ground.scene_ids.copy()  # images of one plane have comparable points
        self.run_seams = NO_PAIRS  # the last and first image of two consecutive runs

        photos = _photos(ground.scenes)
        ties = [_chain(scene.images) for scene in ground.scenes if len(scene.images) > 1]
        if not set(ground.scene_ids[free].tolist()).isdisjoint(photo.id for photo in photos):
            ties += self._line_up(photos, keep_runs)
        welds = np.concatenate([NO_PAIRS, *_welds(ground, photos)])
        self.atoms = components(len(ground), welds)  # never cut
        # Cut only if there are too few of them.
        self.regions = components(len(ground), np.concatenate([self.pairs, welds, *ties]))
        self._share_map(ground)
        self.points, self.planes = self.points[self.atoms], self.planes[self.atoms]

    def _line_up(self, photos: list[GroundScene], keep_runs: bool) -> list[np.ndarray]:
        """Put photos on a line in name order. Returns the pairs that tie runs together."""
        ties: list[np.ndarray] = []
        seams, line = [], []
        for sequence in order_in_runs([photo.source for photo in photos]):
            runs = []
            for run in sequence:
                line += [photos[index].images for index in run]
                if keep_runs and (ungrouped := [photos[index].images for index in run if not photos[index].group]):
                    runs.append(np.concatenate(ungrouped))
            ties += map(_chain, runs)
            seams += [(before[-1], after[0]) for before, after in pairwise(runs)]
        images = np.concatenate(line)
        self.points[images], self.planes[images] = 0, -1
        self.points[images, 0] = np.repeat(np.arange(len(line)), list(map(len, line)))
        self.run_seams = np.array(seams, np.int64).reshape(-1, 2)
        return ties

    def _share_map(self, ground: Ground) -> None:
        """Scenes that overlap are cut on the map. A lone scene is cut along its own rows and columns."""
        regions = self.regions[[scene.images[0] for scene in ground.scenes]]
        in_company = list(compress(ground.scenes, np.bincount(regions)[regions] > 1))
        for plane, place in ((-2, "earth"), (-3, "grid")):
            if shared := [scene.images for scene in in_company if scene.place == place]:
                images = np.concatenate(shared)
                self.points[images], self.planes[images] = ground.map_corners(images, place).mean(axis=1), plane


def _photos(scenes: list[GroundScene]) -> list[GroundScene]:
    unplaced = [scene for scene in scenes if scene.place is None]
    alike = Counter((scene.short_side, scene.long_side) for scene in unplaced)
    return [s for s in unplaced if len(s.images) == 1 or alike[s.short_side, s.long_side] >= _PHOTOS_IN_A_FLIGHT]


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
