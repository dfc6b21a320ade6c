"""A dataset's image as labels again, for the formats that people edit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pwd_data.labels import Label

if TYPE_CHECKING:
    from pwd_data.dataset import Sample


def labels_of(sample: "Sample", class_names: Sequence[str]) -> list[Label]:
    """Targets, then confusers. An estimated stage is left off, or it would come back as a person's word."""
    targets = zip(sample.classes, sample.boxes.tolist(), sample.polygons, sample.stages, sample.estimated, strict=True)
    confusers = zip(sample.confuser_names, sample.confusers.tolist(), strict=True)
    return [
        Label(class_names[class_id], tuple(box), tuple(rings), None if estimated else stage)
        for class_id, box, rings, stage, estimated in targets
    ] + [Label(name, tuple(box)) for name, box in confusers]
