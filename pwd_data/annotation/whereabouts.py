"""Which of the dataset's scenes a crew's rows lie in. A name is not enough: every survey has a DJI_0001.JPG."""

import filecmp
from collections import defaultdict
from pathlib import Path

import numpy as np

from pwd_data.dataset import Dataset
from pwd_data.errors import InputError
from pwd_data.formats.folders import key
from pwd_data.formats.image_index import parts_of
from pwd_data.imagery.camera import metres_per_degree

_LEEWAY_M = 50


class SceneFinder:
    def __init__(self, dataset: Dataset, tree_list: Path) -> None:
        self.db, self.tree_list = dataset.db, tree_list
        self.by_name = defaultdict(list)
        for scene_id, source in self.db.execute("SELECT id, source FROM scenes WHERE kind != 'mosaic'"):
            self.by_name[_parts(source)[-1]].append((scene_id, source))

    def find(self, source: str, positions: np.ndarray) -> int:
        """`positions` are the rows' longitudes and latitudes, NaN where they have none."""
        parts = _parts(source) or ("",)
        namesakes = self.by_name[parts[-1]]
        found = [each for each in namesakes if self._may_be(source, each[1]) and self._holds(each[0], positions)]
        found = [each for each in found if _parts(each[1])[-len(parts) :] == parts] or found
        if len(found) == 1:
            return int(found[0][0])
        if found:
            cause, remedy = f"{len(found)} scenes have that name", "Give its full path in the source column."
        else:
            cause = f"{namesakes[0][1]} is another image of that name" if namesakes else "the dataset lacks that scene"
            remedy = "Add the scene with `pwd-data tile`, and run this again."
        raise InputError(self.tree_list, f"its trees lie in {source}, but {cause}", remedy)

    def _may_be(self, source: str, stored: str) -> bool:
        """False if both files are at hand, and differ."""
        listed = next((file for file in (self.tree_list.parent / source, Path(source)) if file.is_file()), None)
        if listed is None or not Path(stored).is_file():
            return True
        return listed.samefile(stored) or filecmp.cmp(listed, stored, shallow=False)

    def _holds(self, scene_id: int, positions: np.ndarray) -> bool:
        """False if the scene has a place on Earth, and most rows lie elsewhere."""
        rows = self.db.execute(
            "SELECT footprint, accuracy FROM images JOIN scenes s ON s.id = scene_id "
            "WHERE s.id = ? AND place = 'earth'",
            (scene_id,),
        ).fetchall()
        positions = positions[np.isfinite(positions).all(axis=1)]
        if not rows or not len(positions):
            return True
        corners = np.frombuffer(b"".join(row[0] for row in rows), "<f8").reshape(-1, 2)
        degrees = np.maximum(corners.min(axis=0) - positions, positions - corners.max(axis=0))
        metres = (degrees * metres_per_degree(corners[0, 1])).max(axis=1)
        return bool(np.median(metres) <= _LEEWAY_M + rows[0][1])


def _parts(path: str) -> tuple[str, ...]:
    return tuple(map(key, parts_of(path)))
