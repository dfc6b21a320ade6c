"""What a check can find."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from pwd_data.imagery.jpeg import REMEDY
from pwd_data.labels import Box


class Kind(NamedTuple):
    title: str
    is_fault: bool  # surely wrong; the rest are worth a look
    remedy: str


_RELABEL = "Correct the label file, then run the `tile` or `convert` command that added it again."
_RENAME = "If they are one class, join them with `pwd-data classes --rename A=B`."
KINDS = {
    "broken_image": Kind("Broken images", True, REMEDY),
    "duplicate_box": Kind("Trees labelled twice", True, _RELABEL),
    "tiny_box": Kind("Tiny boxes", True, _RELABEL),
    "same_name": Kind("Class names that differ only in punctuation or a plural", True, _RENAME),
    "missing_from_train": Kind("Classes missing from train", True, "Label more of them, or run `pwd-data split`."),
    "left_out": Kind("Labels that were left out", False, _RELABEL),
    "labelled_differently": Kind("Trees that two overlapping images label differently", False, _RELABEL),
    "outlying_box": Kind("Boxes of an unusual size or shape", False, "Check that each holds one tree."),
    "similar_name": Kind("Class names one letter apart", False, _RENAME),
    "missing_from_split": Kind("Gaps in val or test", False, "Label more ground, or run `pwd-data split`."),
}


@dataclass(frozen=True)
class Finding:
    kind: str  # a key of KINDS
    message: str
    image: str | None = None  # relative to images/
    box: Box | None = None  # in that image's pixels
    label_file: str | None = None
    count: int = 1  # of the things that it stands for


@dataclass(frozen=True)
class Leak:
    """Two images in different splits that show the same ground."""

    images: tuple[str, str]  # relative to images/
    splits: tuple[str, str]
    found_by: str  # "position" or "content"
    shared: float | None  # by content: the part of an image that the other shows, whichever is larger
    alignment: list[list[float]] | None  # by content: 2×3, from the first image to the second, in shares of their sides


def by_kind(findings: Iterable[Finding]) -> list[tuple[Kind, list[Finding]]]:
    """Findings in groups, faults first."""
    groups: dict[str, list[Finding]] = {kind: [] for kind in KINDS}
    for finding in findings:
        groups[finding.kind].append(finding)
    return [(KINDS[kind], group) for kind, group in groups.items() if group]
