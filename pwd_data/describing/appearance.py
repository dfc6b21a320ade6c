"""Grading a crown's four attributes from its pixels against the canopy around it.

Colours are CIELAB: a runs from green (negative) to red, and b from blue to yellow.
"""

from typing import NamedTuple

import cv2
import numpy as np

EARLY, MIDDLE, LATE = range(3)

_GRID = 48  # a crown and its surroundings are resampled to this, so that grades depend little on resolution
_DISTANCE = np.hypot(*np.mgrid[-2 : 2 : _GRID * 1j, -2 : 2 : _GRID * 1j])  # 1 on the crown's rim
_ZONES = (_DISTANCE < 0.75, _DISTANCE < 1, (_DISTANCE > 1) & (_DISTANCE < 1.4), _DISTANCE > 1.25)
_TYPICAL_CANOPY = np.array([-18.0, 25.0])  # for a box that leaves no surroundings in its image

_GREY_CHROMA = (11, 15)  # least and most
_GREY_SHARE, _FADED_SHARE = 0.4, 0.7  # of the canopy's chroma
_BLUE, _RED = -11, 6
_MATTED, _COARSE = 0.75, 1.2  # the crown's fine contrast over that of its surroundings
_WILTED_SHARES = (0.3, 0.7)
_EDGE_CONTRASTS = (7, 13)


class Appearance(NamedTuple):
    # For discolouration, texture, wilting and boundary: the index of the stage whose wording fits what is seen.
    grades: tuple[int, int, int, int]
    is_blue: bool  # no tree is, so the image's red and blue are probably swapped


def has_colour(pixels: np.ndarray) -> bool:
    return bool(np.ptp(pixels[::4, ::4], axis=2).max() > 2)


def grade_crown(pixels: np.ndarray, box: np.ndarray) -> Appearance | None:
    """How the crown in `box` looks. None if the image is blank there."""
    patch, is_seen = _surroundings(pixels, box)
    heart, crown, rim, around = (zone & is_seen for zone in _ZONES)
    if not heart.any():
        return None
    lab = cv2.cvtColor(patch, cv2.COLOR_RGB2LAB).astype(np.float32)
    light, colour = lab[..., 0], lab[..., 1:] - 128
    # Shadows have little colour, and would make every crown look grey.
    canopy = np.median(colour[_upper_half(light, around)], axis=0) if around.any() else _TYPICAL_CANOPY
    # Green shows through a thin crown, so its colour is that of the pixels least like the canopy.
    telling = _upper_half(np.linalg.norm(colour - canopy, axis=2), _upper_half(light, heart))
    a, b = colour[telling].mean(axis=0).tolist()

    detail = abs(light - cv2.blur(light, (5, 5)))
    roughness = (detail[heart].mean() + 0.5) / (detail[around].mean() + 0.5) if around.any() else 1
    wilted = np.mean(colour[crown][:, 0] > min(0.35 * canopy[0], -2))
    edge = np.linalg.norm(colour[crown].mean(axis=0) - (colour[rim].mean(axis=0) if rim.any() else canopy))
    discolouration = _discolouration(a, b, float(np.hypot(*canopy)))
    grades = (
        discolouration,
        MIDDLE if roughness < _MATTED else LATE if roughness > _COARSE else EARLY,
        max(int(np.searchsorted(_WILTED_SHARES, wilted)), MIDDLE if discolouration == LATE else EARLY),
        int(np.searchsorted(_EDGE_CONTRASTS, edge)),
    )
    return Appearance(grades, b < _BLUE)


def _discolouration(a: float, b: float, canopy_chroma: float) -> int:
    # Grey is judged against the canopy, since haze and cameras change how strong all colours are.
    chroma = np.hypot(a, b)
    if a < _RED and chroma < np.clip(_GREY_SHARE * canopy_chroma, *_GREY_CHROMA):
        return LATE
    if a > -0.05 * b or b < _BLUE:
        return MIDDLE
    # Yellowing needles keep their strength of colour. Bare branches over green ground only dilute it.
    return LATE if chroma < _FADED_SHARE * canopy_chroma else EARLY


def _upper_half(values: np.ndarray, zone: np.ndarray) -> np.ndarray:
    return zone & (values >= np.median(values[zone]))


def _surroundings(pixels: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Twice the box, on the grid, and where that lies on the image and is not a black border."""
    centre, size = (box[:2] + box[2:]) / 2, np.maximum(box[2:] - box[:2], 1)
    start, end = np.floor(centre - size).astype(int), np.ceil(centre + size).astype(int)
    first, last = np.maximum(start, 0), np.minimum(end, pixels.shape[1::-1])
    (left, top), (right, bottom) = np.round((np.array([first, last]) - start) * _GRID / (end - start)).astype(int)
    cut = pixels[first[1] : last[1], first[0] : last[0]]
    cut = cv2.resize(cut, (right - left, bottom - top), interpolation=cv2.INTER_AREA)
    is_seen = np.zeros((_GRID, _GRID), bool)
    is_seen[top:bottom, left:right] = cut.max(axis=2) > 4
    return cv2.copyMakeBorder(cut, top, _GRID - bottom, left, _GRID - right, cv2.BORDER_REPLICATE), is_seen
