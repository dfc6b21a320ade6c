"""Shapes as a label file records them, and their way into the upright pixels of an image."""

import logging
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pwd_data.errors import InputError
from pwd_data.formats.options import LabelOptions
from pwd_data.imagery import Frame
from pwd_data.labels import Annotation, Box, Label, LeftOut, Ring
from pwd_data.stages import stage_of

MAX_LABELS = 1_000_000  # on one image
MAX_NAME_LENGTH = 200
MAX_COORDINATE = 1e9
UNNAMED = "(no name)"
LINE = "a line has no area"
REPAIR = "Correct it in the labelling tool and save it again."
# What a reader's conversions raise when a file holds something else than its format promises.
MALFORMED = (ValueError, TypeError, KeyError, IndexError, AttributeError, OverflowError)

log = logging.getLogger(__name__)


@dataclass
class Drawing:
    """What one label file says about one image."""

    file: Path
    format: str
    image_name: str = ""  # as recorded, so possibly stale
    size: tuple[float, float] | None = None  # as recorded
    upright: bool | None = True  # whether the tool applies EXIF rotation; None if that depends on an unknown version
    relative: bool = False  # coordinates run from 0 to 1
    labels: list[Label] = field(default_factory=list)
    points: list[Label] = field(default_factory=list)  # their boxes have no size yet
    left_out: list[LeftOut] = field(default_factory=list)
    class_order: tuple[str, ...] = ()
    holds_image: bool = False
    is_offer: bool = False  # pre-labels that nobody has confirmed, so the image is unchecked

    def annotation(self, frame: Frame, gsd: float | None, options: LabelOptions) -> Annotation:
        labels, left_out = self._upright(self.labels, frame), list(self.left_out)
        if self.points and options.crown_size:
            labels += self._crowns(frame, gsd, options.crown_size)
        elif self.points and not labels:
            raise InputError(self.file, "it marks trees with points", "Give their width in metres with --crown-size.")
        else:
            left_out += [LeftOut(point.name, "a point needs --crown-size") for point in self.points]
        if not all(label.name for label in labels):
            if options.default_label:
                labels = [label._replace(name=label.name or options.default_label) for label in labels]
            else:
                left_out += [LeftOut("", "it needs --default-label") for label in labels if not label.name]
                labels = [label for label in labels if label.name]
        left_out = [LeftOut(name or UNNAMED, reason) for name, reason in left_out]
        # An image on which something was marked must not become a negative because no mark gave a box.
        area = () if self.is_offer or (left_out and not labels) else None
        return Annotation(self.file, self.format, labels, left_out, self.class_order, area)

    def names(self) -> list[str]:
        return [shape.name or UNNAMED for shapes in (self.labels, self.points, self.left_out) for shape in shapes]

    def _crowns(self, frame: Frame, gsd: float | None, crown_size: float) -> list[Label]:
        place = frame.georeference
        pixel = place.pixel_size_m(frame.width / 2, frame.height / 2) if place else None
        pixel = pixel or ((gsd, gsd) if gsd else None)
        if pixel is None:
            cause = "its points cannot become boxes, because the image's ground resolution is unknown"
            raise InputError(self.file, cause, "State it with --source-gsd.")
        across, down = crown_size / 2 / pixel[0], crown_size / 2 / pixel[1]
        return [
            point._replace(box=(point.box[0] - across, point.box[1] - down, point.box[0] + across, point.box[1] + down))
            for point in self._upright(self.points, frame)
        ]

    def _upright(self, labels: list[Label], frame: Frame) -> list[Label]:
        width, height, turn = frame.width, frame.height, frame.orientation
        if self.relative:
            return [_moved(label, lambda x, y: (x * width, y * height)) for label in labels]
        if self._is_upright(frame):
            return list(labels)

        def turned(x: float, y: float) -> tuple[float, float]:
            x, y = (y, x) if turn >= 5 else (x, y)
            return width - x if turn in (2, 3, 6, 7) else x, height - y if turn in (3, 4, 7, 8) else y

        return [_moved(label, turned) for label in labels]

    def _is_upright(self, frame: Frame) -> bool:
        upright = (frame.width, frame.height)
        stored = upright[::-1] if frame.orientation >= 5 else upright
        if self.size and self.size not in (upright, stored):
            cause = (
                f"it was drawn on an image of {self.size[0]:g}×{self.size[1]:g} pixels, "
                f"but the image has {frame.width}×{frame.height}"
            )
            raise InputError(self.file, cause, "Use the image that was labelled, not a resized or turned copy.")
        if frame.orientation == 1:
            return True
        if self.size and upright != stored:
            return self.size == upright
        if self.upright is not None:
            return self.upright
        boxes = [label.box for label in self.labels + self.points]
        fits_upright, fits_stored = (all(b[2] <= w and b[3] <= h for b in boxes) for w, h in (upright, stored))
        if fits_upright != fits_stored:
            return fits_upright
        if boxes:
            log.warning(
                "%s: EXIF turns its image, and the file does not tell which way up it was labelled. "
                "Assumed upright, as LabelImg 1.8.4 and later show it; look at its boxes in the report.",
                self.file,
            )
        return True


def _moved(label: Label, move: Callable[[float, float], tuple[float, float]]) -> Label:
    box = box_between(*move(*label.box[:2]), *move(*label.box[2:]))
    polygons = tuple(tuple(move(x, y) for x, y in ring) for ring in label.polygons)
    return Label(label.name, box, polygons, label.stage)


def envelope(points: Iterable[tuple[float, float]]) -> Box:
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def box_between(x0: float, y0: float, x1: float, y1: float) -> Box:
    """From two opposite corners in any order."""
    return x0 if x0 < x1 else x1, y0 if y0 < y1 else y1, x1 if x0 < x1 else x0, y1 if y0 < y1 else y0


def corners(box: Box) -> Ring:
    left, top, right, bottom = box
    return (left, top), (right, top), (right, bottom), (left, bottom)


def number(value: Any) -> float:
    """A coordinate. Raises ValueError or TypeError for anything else, NaN included."""
    result = float(value)
    if not -MAX_COORDINATE < result < MAX_COORDINATE:
        raise ValueError(f"{value} is not a usable coordinate")
    return result


def name_of(value: Any) -> str:
    """A label's name as text; empty if it has none."""
    if isinstance(value, (list, dict)) or len(name := "" if value is None else str(value).strip()) > MAX_NAME_LENGTH:
        raise ValueError(f"a name must be text of at most {MAX_NAME_LENGTH} characters")
    # Fixed-width exports pad with NUL, and no format that we write can hold a control character.
    return name if name.isprintable() else re.sub(r"[\x00-\x1f\x7f]+", " ", name).strip()


def recorded_size(width: Any, height: Any) -> tuple[float, float] | None:
    """None where a tool wrote nothing, 0 or -1."""
    size = number(width or 0), number(height or 0)
    return size if min(size) > 0 else None


def stated_stage(texts: Iterable[object]) -> str | None:
    """The one stage that flags or attributes name."""
    stages = {stage_of(text) for text in texts if isinstance(text, str)} - {None}
    return stages.pop() if len(stages) == 1 else None


def check_count(file: Path, count: int) -> None:
    if count > MAX_LABELS:
        raise InputError(file, f"its {count:,} labels are past the limit of {MAX_LABELS:,}", "Divide it into parts.")


def malformed(file: Path, where: str, error: Exception) -> InputError:
    detail = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
    return InputError(file, f"{where} is malformed ({detail})", REPAIR)
