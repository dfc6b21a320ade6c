"""What label files say about an image, whatever their format."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

Box = tuple[float, float, float, float]
Ring = tuple[tuple[float, float], ...]


class Label(NamedTuple):
    """One tree, in the upright pixels of its image. The box may reach past the image or have no area."""

    name: str
    box: Box
    polygons: tuple[Ring, ...] = ()
    stage: str | None = None  # from flags, a description or an attribute; a stage in the name is read later


class LeftOut(NamedTuple):
    """A source label that gives no box. Equal reasons are counted together, so a reason names no place."""

    name: str
    reason: str


@dataclass
class Annotation:
    """The labels of one checked image. No labels means that it was looked at and has no targets."""

    file: Path
    format: str
    labels: list[Label] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    class_order: tuple[str, ...] = ()  # the source's own order of names, where it has one
    area: tuple[tuple[Ring, ...], ...] | None = None  # polygons (shell, then holes) looked at; None is the whole image
    is_layer: bool = False  # drawn on a map, so nothing in the file says on which image
