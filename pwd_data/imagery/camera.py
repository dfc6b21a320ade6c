"""A pinhole camera above the ground. Directions are east, north, up, in metres."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pwd_data.boxes import corners as box_corners

# The cover given to a photo that lacks these: a high fixed-wing survey with a wide lens.
COVER_HEIGHT_M, COVER_FOCAL_35MM = 350.0, 24.0
GPS_ERROR_M, ATTITUDE_ERROR, HEIGHT_ERROR_SHARE = 3.0, math.radians(2), 0.1
# Past this angle from straight down, a small tilt moves the ground point too far for it to mean anything.
MAX_SLANT = math.radians(70)
NADIR_AXES = np.diag([1.0, -1.0, -1.0])  # straight down, north at the top
_EQUATOR_RADIUS_M, _ECCENTRICITY_SQUARED = 6_378_137.0, 6.694_379_990_14e-3


@dataclass(frozen=True, eq=False)
class Pose:
    """Where a photo was taken from and where it looked. What the photo does not record is None."""

    longitude: float
    latitude: float
    size: tuple[int, int]  # width and height in upright pixels
    focal_px: float | None = None
    axes: np.ndarray | None = None  # rows: the upright picture's right, down and viewing directions
    height: float | None = None  # above the ground
    altitude: float | None = None  # above sea level
    distortion: float = 0.0  # radial: a point at r focal lengths from the centre belongs at r·(1 + distortion·r²)
    heading_in_doubt: bool = False  # others of its flight were recorded wrongly, and this one could not be checked
    recorded_height: float | None = None  # if its neighbours showed that to be wrong

    @property
    def gsd(self) -> float | None:
        """Metres per pixel at the centre of the photo."""
        if self.height is None or self.focal_px is None:
            return None
        steepness = 1.0 if self.axes is None else max(-float(self.axes[2, 2]), math.cos(MAX_SLANT))
        return self.height / self.focal_px / steepness

    @property
    def missing(self) -> list[str]:
        """What must still be known before pixels can be put on the ground."""
        needed = {"height": self.height, "focal length": self.focal_px, "heading": self.axes}
        return [name for name, value in needed.items() if value is None]

    @property
    def sees_horizon(self) -> bool:
        """Whether part of the photo looks out too flatly to be placed."""
        return self.axes is not None and bool(self._slants(self.corners).max() >= MAX_SLANT)

    @property
    def corners(self) -> np.ndarray:
        return box_corners([0, 0, *self.size])[0]

    @property
    def accuracy_m(self) -> float:
        """How far a footprint's corner may be off, from GPS, attitude and uneven ground."""
        height, reach = self.height or COVER_HEIGHT_M, float(self._reach(self.corners))
        return GPS_ERROR_M + ATTITUDE_ERROR * height + HEIGHT_ERROR_SHARE * reach

    def image_plane(self, pixels: ArrayLike) -> np.ndarray:
        """(..., 2) pixels as offsets from the centre in focal lengths, with the lens's distortion still in them."""
        focal_px = self.focal_px or focal_pixels(COVER_FOCAL_35MM, self.size)
        return (np.asarray(pixels, float) - np.divide(self.size, 2)) / focal_px

    def rays(self, pixels: ArrayLike) -> np.ndarray:
        """(..., 3): the direction in which each pixel looks. Without a heading, the top of the photo is north."""
        plane = self.image_plane(pixels)
        plane = plane * (1 + self.distortion * (plane**2).sum(axis=-1, keepdims=True))
        return np.insert(plane, 2, 1, axis=-1) @ (NADIR_AXES if self.axes is None else self.axes)

    def offsets(self, pixels: ArrayLike, height: ArrayLike | None = None) -> np.ndarray:
        """(..., 2) metres east and north of the camera where pixels meet ground that is `height` below it."""
        rays = self.rays(pixels)
        descent = np.maximum(-rays[..., 2], np.linalg.norm(rays[..., :2], axis=-1) / math.tan(MAX_SLANT))
        return rays[..., :2] * (np.asarray(self.height if height is None else height, float) / descent)[..., None]

    def to_lonlat(self, pixels: ArrayLike, height: ArrayLike | None = None) -> np.ndarray:
        """(..., 2) upright pixels as WGS84 longitude and latitude. NaN while anything is `missing`."""
        if self.missing:
            return np.full(np.shape(pixels), np.nan)
        return self.shifted(self.offsets(pixels, height))

    def shifted(self, offsets: ArrayLike) -> np.ndarray:
        """The longitude and latitude of places (..., 2) metres east and north of the camera."""
        return np.asarray(offsets) / metres_per_degree(self.latitude) + (self.longitude, self.latitude)

    def footprints(self, boxes: ArrayLike) -> np.ndarray:
        """(n, 4, 2): longitude and latitude of each box's corners, clockwise from the top left.

        Where the pose does not say which ground a box shows, a square around all the ground that it might show.
        """
        corners = box_corners(boxes)
        if not (self.missing or self.sees_horizon or self.heading_in_doubt):
            return self.to_lonlat(corners)
        return self.shifted(self._reach(corners)[:, None, None] * np.array([(-1, 1), (1, 1), (1, -1), (-1, -1)]))

    def _slants(self, pixels: np.ndarray) -> np.ndarray:
        rays = self.rays(pixels)
        return np.arctan2(np.linalg.norm(rays[..., :2], axis=-1), -rays[..., 2])

    def _reach(self, corners: np.ndarray) -> np.ndarray:
        return np.tan(np.minimum(self._slants(corners).max(axis=-1), MAX_SLANT)) * (self.height or COVER_HEIGHT_M)


def metres_per_degree(latitude: ArrayLike) -> np.ndarray:
    """(..., 2): the length of a degree of longitude and of latitude on the WGS84 ellipsoid."""
    angle = np.radians(latitude)
    squash = 1 - _ECCENTRICITY_SQUARED * np.sin(angle) ** 2
    degree = math.radians(_EQUATOR_RADIUS_M) / np.sqrt(squash)
    return np.stack([degree * np.cos(angle), degree * (1 - _ECCENTRICITY_SQUARED) / squash], axis=-1)


def focal_pixels(focal_35mm: float, size: tuple[int, int]) -> float:
    """A 35 mm equivalent compares diagonals. A picture wider than 3:2 is a crop that keeps the sensor's width."""
    long, short = max(size), min(size)
    return focal_35mm * math.hypot(long, max(short, long / 1.5)) / math.hypot(36, 24)


def rotation(axis: int, degrees: float) -> np.ndarray:
    """A right-handed turn about the x, y or z axis."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.roll(np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]]), (axis, axis), axis=(0, 1))


def gimbal_axes(yaw: float, pitch: float, roll: float) -> np.ndarray:
    """For a gimbal: yaw is clockwise from north, and a pitch of -90° looks straight down."""
    forward, right, down = _body_axes(yaw, pitch, roll)
    return np.array([right, down, forward])


def aircraft_axes(yaw: float, pitch: float, roll: float) -> np.ndarray:
    """For a camera fixed in the belly of an aircraft, the top of the picture towards the nose."""
    forward, right, down = _body_axes(yaw, pitch, roll)
    return np.array([right, -forward, down])


def photogrammetric_axes(omega: float, phi: float, kappa: float) -> np.ndarray:
    right, up, back = (rotation(0, omega) @ rotation(1, phi) @ rotation(2, kappa)).T
    return np.array([right, -up, -back])


def upright_axes(axes: np.ndarray, orientation: int) -> np.ndarray:
    """The axes of the picture as EXIF turns it, from those of the sensor."""
    right, down, view = axes[[1, 0, 2]] if orientation >= 5 else axes
    return np.array(
        [-right if orientation in (2, 3, 6, 7) else right, -down if orientation in (3, 4, 7, 8) else down, view]
    )


def _body_axes(yaw: float, pitch: float, roll: float) -> np.ndarray:
    north_east_down = (rotation(2, yaw) @ rotation(1, pitch) @ rotation(0, roll)).T
    return north_east_down[:, [1, 0, 2]] * (1, 1, -1)
