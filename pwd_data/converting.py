"""Adding labelled images to a dataset uncut."""

from collections.abc import Sequence
from pathlib import Path

from pwd_data.formats import LabelOptions
from pwd_data.imagery.pose import PoseOptions
from pwd_data.intake import AddResult, ImageOptions, add_scenes


def convert(
    sources: Sequence[Path | str] | Path | str,
    dataset: Path | str = "dataset",
    *,
    imagery: ImageOptions | None = None,
    labels: LabelOptions | None = None,
    pose: PoseOptions | None = None,
    group_by: str | None = None,
) -> AddResult:
    """Add images whole, recognising their label format. A split that the source has is kept.

    `sources` are folders, images or label files. The other arguments and the result are as for `tile`.
    """
    return add_scenes(sources, dataset, None, imagery, labels, pose, group_by)
