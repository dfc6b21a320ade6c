"""Images with the label files that claim them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pwd_data import boxes
from pwd_data.errors import InputError
from pwd_data.formats import labelme
from pwd_data.formats.documents import read_json
from pwd_data.imagery import Frame
from pwd_data.labels import Annotation, LeftOut, Ring
from pwd_data.stages import name_key

# Reads one file's labels for one image, given its frame and metres per pixel. None if the file has none for it.
Claim = Callable[[Frame, float | None], Annotation | None]

_ROUNDING_PX = 1.5  # converters round, and some count pixels from 1
_MOST_STACKED = 8  # labels on one spot that are compared
_RICHEST_FIRST = ("LabelMe", "COCO", "Pascal VOC", "CreateML", "YOLO")


@dataclass
class Input:
    """One image to add."""

    image: Path
    split: str | None = None  # where the source has a split of its own
    embedded: bool = False  # `image` is a LabelMe file that holds the only copy of the image
    claims: list[Claim] = field(default_factory=list, repr=False)
    encoding: str | None = None
    area: tuple[tuple[Ring, ...], ...] | None = field(default=None, repr=False)  # the part of it inside --area

    def image_bytes(self) -> bytes:
        """The image inside an `embedded` input."""
        return labelme.embedded_image(self.image, read_json(self.image, self.encoding))

    def read(self, frame: Frame, gsd: float | None = None) -> Annotation | None:
        """The labels in upright pixels, not clipped; None if the image is unchecked.

        `gsd` is metres per pixel of `frame`, for images without a georeference. Raises InputError if a label
        would be missing or wrong.
        """
        found = [annotation for claim in self.claims if (annotation := claim(frame, gsd))]
        if len(found) > 1:
            found.sort(key=lambda each: _RICHEST_FIRST.index(each.format) if each.format in _RICHEST_FIRST else -1)
            for other in found[1:]:
                if not _agree(found[0], other, frame):
                    cause = f"{found[0].file} and {other.file} give it different labels"
                    raise InputError(self.image, cause, "Give --labels the right one, or each layer that adds trees.")
        if found and self.area is not None and found[0].area != ():
            found[0].area = self.area
        return found[0] if found else None


@dataclass
class Inputs:
    items: list[Input] = field(default_factory=list)
    problems: list[InputError] = field(default_factory=list)
    unplaced: list[LeftOut] = field(default_factory=list, repr=False)  # labels of shared files that fell on no image


def _agree(first: Annotation, second: Annotation, frame: Frame) -> bool:
    """Whether one could be a conversion of the other. Class numbers agree with any name."""
    from scipy.spatial import KDTree

    (ours, our_names), (theirs, their_names) = _visible(first, frame), _visible(second, frame)
    if len(ours) != len(theirs) or not len(ours):
        return len(ours) == len(theirs)

    def all_found(these: np.ndarray, names: list[str], those: np.ndarray, other_names: list[str]) -> bool:
        near = KDTree(those).query(these, _MOST_STACKED, p=np.inf, distance_upper_bound=_ROUNDING_PX + 1e-9)[1]
        return all(
            any(_same_class(name, other_names[i]) for i in indices if i < len(those))
            for name, indices in zip(names, near, strict=True)
        )

    return all_found(ours, our_names, theirs, their_names) and all_found(theirs, their_names, ours, our_names)


def _same_class(name: str, other: str) -> bool:
    return name == other or name.isdigit() != other.isdigit()


def _visible(annotation: Annotation, frame: Frame) -> tuple[np.ndarray, list[str]]:
    clipped = boxes.clip(boxes.as_boxes([label.box for label in annotation.labels]), (0, 0, frame.width, frame.height))
    kept = np.flatnonzero(boxes.areas(clipped))
    return clipped[kept], [name_key(annotation.labels[index].name) for index in kept]
