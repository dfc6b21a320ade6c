"""Cutting scenes into a dataset's tiles."""

from collections.abc import Sequence
from pathlib import Path

from pwd_data.formats import LabelOptions
from pwd_data.imagery.pose import PoseOptions
from pwd_data.intake import AddResult, ImageOptions, Settings, add_scenes


def tile(
    scenes: Sequence[Path | str] | Path | str,
    dataset: Path | str = "dataset",
    *,
    size: int | None = None,
    overlap: int | None = None,
    empty: float | None = None,
    imagery: ImageOptions | None = None,
    labels: LabelOptions | None = None,
    pose: PoseOptions | None = None,
    group_by: str | None = None,
    cluster: str | None = None,
) -> AddResult:
    """Cut scenes into tiles, clip their labels, and give the new ground to train, val and test.

    A scene that cannot be used is listed in the result's `problems`; the others are still added. Repeating a call
    changes nothing, and a scene or label file that has changed replaces its earlier version. Such a scene keeps
    its earlier size, overlap, share of empty tiles, bands and resolution unless they are given.

    Args:
        scenes: Image files or folders of them.
        dataset: The dataset folder, made if need be.
        size: The side of a tile in pixels, by default 640.
        overlap: The least overlap of neighbouring tiles in pixels, by default a fifth of `size`. A crown no larger
            than this is whole in some tile.
        empty: The share of checked tiles without targets to keep, by default all. Those with confusers come first.
        imagery: Bands, ground resolution and platform.
        labels: Where the labels are, if not beside the scenes, and how to read them.
        pose: What places raw drone photos whose own tags do not.
        group_by: As for `split`.
        cluster: The address of a Dask scheduler, whose workers then cut the tiles. They must see the scenes and the
            dataset under the same paths.
    """
    return add_scenes(scenes, dataset, Settings(size, overlap, empty), imagery, labels, pose, group_by, cluster)
