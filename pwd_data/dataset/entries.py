"""What is put into the store."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pwd_data.imagery import Georeference, Rendering
from pwd_data.labels import Box, Label, LeftOut, Ring


class BoxEntry(NamedTuple):
    """A label as one image shows it."""

    label: int  # index into the scene's labels
    box: Box
    visible: float = 1.0
    polygons: Sequence[Ring] = ()


@dataclass
class ImageEntry:
    file: str
    width: int
    height: int
    window: tuple[float, float, float, float]
    checked: bool
    boxes: list[BoxEntry] = field(default_factory=list)
    footprint: np.ndarray | None = None


@dataclass
class SceneEntry:
    """A scene as it is to be stored. schema.sql explains the fields."""

    source: str
    kind: str
    folder: str
    width: int
    height: int
    platform: str
    gsd: float | None = None
    rendering: Rendering = field(default_factory=Rendering)
    georeference: Georeference | None = None
    place: str | None = None
    accuracy: float | None = None
    given_split: str | None = None
    label_file: str | None = None
    digest: str | None = None
    pixels_version: str | None = None
    images: list[ImageEntry] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
