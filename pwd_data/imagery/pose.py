"""Camera poses of raw drone photos, from their own tags or a POS table. No GIS library is loaded for tags."""

import logging
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

from pwd_data.errors import InputError, UsageError
from pwd_data.imagery.camera import COVER_FOCAL_35MM, COVER_HEIGHT_M, Pose, focal_pixels, upright_axes
from pwd_data.imagery.pose_tags import Recorded, read_tags
from pwd_data.imagery.scene import Frame
from pwd_data.text import check_encoding

__all__ = ["Pose", "PoseOptions", "PoseReader"]

# Less than this is a take-off from higher ground or an unset field, not a height above trees.
MIN_HEIGHT_M = 5.0
# A recorded value outside these is damage, or a code for "unknown", and counts as not recorded.
_HEIGHTS_M, _ALTITUDES_M, _FOCALS_35MM = (MIN_HEIGHT_M, 20_000), (-1000, 20_000), (1, 5000)
REMEDIES = {
    "height": "Give --flight-height or --ground-elevation; `predict` also takes --dem.",
    "focal length": "Give --focal-35mm.",
    "heading": "Give a --pos table with a yaw column.",
}
_COVERS = {
    "height": f"up to {COVER_HEIGHT_M:g} m is assumed",
    "focal length": f"a wide {COVER_FOCAL_35MM:g} mm lens is assumed",
    "heading": "each is taken to cover every direction",
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PoseOptions:
    """What the user knows about a flight. Each value overrides the photos' own."""

    pos: Path | str | None = None  # a POS table: one row for each photo
    flight_height: float | None = None  # metres above the ground
    ground_elevation: float | None = None  # metres, in the datum of the recorded altitudes
    focal_35mm: float | None = None
    crs: str | None = None  # of the POS table's eastings and northings
    encoding: str | None = None  # of the POS table

    def __post_init__(self) -> None:
        check_encoding(self.encoding, "--pos-encoding")
        for option, value, (least, most), unit in (
            ("--flight-height", self.flight_height, (1, _HEIGHTS_M[1]), "metres"),
            ("--ground-elevation", self.ground_elevation, _ALTITUDES_M, "metres"),
            ("--focal-35mm", self.focal_35mm, _FOCALS_35MM, "mm"),
        ):
            if value is not None and not least <= value <= most:
                raise UsageError(f"{option} must be from {least:,} to {most:,} {unit}, not {value:g}.")


class PoseReader:
    """Reads the poses of one command's photos, and says once what it had to assume."""

    def __init__(self, options: PoseOptions | None = None) -> None:
        self.options = options or PoseOptions()
        self._said: set[str] = set()
        self._table = None
        if self.options.pos:
            from pwd_data.imagery.pos_table import PosTable

            self._table = PosTable(Path(self.options.pos), self.options.crs, self.options.encoding)

    def read_all(self, photos: Mapping[Path, Frame], executor: Executor) -> dict[Path, Pose | None]:
        """Poses whose footprints can be relied on: headings and heights are checked against overlapping neighbours."""
        poses = {path: self.read(path, frame) for path, frame in photos.items()}
        if sum(bool(pose and pose.gsd) for pose in poses.values()) > 1:
            poses |= _checked(poses, executor)
        for path, pose in poses.items():
            some = f"Some photos, such as {path.name},"
            if pose and (error := self.under_ground(path, pose)):
                self._say_once("height", f"{error} For such photos {_COVERS['height']}.")
            for name in pose.missing if pose else ():
                self._say_once(name, f"{some} record no {name}: {_COVERS[name]}. {REMEDIES[name]}")
            if pose and pose.sees_horizon:
                self._say_once("oblique", f"{some} are oblique: each is taken to cover all the ground around it.")
        return poses

    def read(self, path: Path, frame: Frame) -> Pose | None:
        """The pose of a photo as it is recorded, or None if nothing gives its position."""
        size, options = (frame.width, frame.height), self.options
        known = read_tags(path, size)
        if self._table and (row := self._table.find(path)):
            known = known._replace(**{name: value for name, value in row._asdict().items() if value is not None})
        elif self._table:
            self._say_once("unlisted", f"{options.pos} has no row for some photos, such as {path.name}.")
        known = known._replace(altitude=_within(known.altitude, *_ALTITUDES_M))
        if known.lonlat is None:
            return None
        focal_px = focal_pixels(options.focal_35mm, size) if options.focal_35mm else known.focal_px
        focal_px = _within(focal_px, *(focal_pixels(focal, size) for focal in _FOCALS_35MM))
        axes = None if known.axes is None else upright_axes(known.axes, frame.orientation)
        return Pose(*known.lonlat, size, focal_px, axes, self._height(known), known.altitude)

    def under_ground(self, path: Path, pose: Pose) -> InputError | None:
        """The fault, if it is the given ground that leaves a photo without a height."""
        ground = self.options.ground_elevation
        if ground is None or pose.altitude is None or pose.height:
            return None
        cause = f"its altitude of {pose.altitude:.0f} m is not above the --ground-elevation of {ground:.0f} m"
        return InputError(path, cause, "Give the ground in the datum of the altitudes, or give --flight-height.")

    def _height(self, known: Recorded) -> float | None:
        if self.options.flight_height:
            return self.options.flight_height
        height = known.height
        if self.options.ground_elevation is not None and known.altitude is not None:
            height = known.altitude - self.options.ground_elevation
        return _within(height, *_HEIGHTS_M)

    def _say_once(self, topic: str, message: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            log.warning(message)


def _checked(poses: Mapping[Path, Pose | None], executor: Executor) -> dict[Path, Pose]:
    from pwd_data.imagery.headings import turn_to_match
    from pwd_data.imagery.heights import lift_to_match
    from pwd_data.imagery.neighbours import match_neighbours

    photos, matches = match_neighbours(poses, executor)
    turned = turn_to_match(list(photos.values()), matches, list(photos))
    return dict(zip(photos, lift_to_match(turned, matches, list(photos)), strict=True))


def _within(value: float | None, least: float, most: float) -> float | None:
    return value if value is not None and least <= value <= most else None
