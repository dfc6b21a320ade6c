"""How a scene's bands become 8-bit red, green and blue."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pwd_data.errors import InputError, UsageError

_COLOUR_NAMES = (
    ("red", "r", "红", "红光", "红波段"),
    ("green", "g", "绿", "绿光", "绿波段"),
    ("blue", "b", "蓝", "蓝光", "蓝波段"),
)
_OTHER_BAND_WORDS = {"edge", "near", "infra", "infrared", "coastal", "deep"}
_DARK_PERCENT, _BRIGHT_PERCENT = 0.5, 99.9
_MEDIAN_BRIGHTNESS, _MOST_BRIGHTENING = 0.38, 3.0


@dataclass(frozen=True)
class Rendering:
    """The bands shown as red, green and blue (from 1), and the values of each that become 0 and 255."""

    bands: tuple[int, ...] = (1, 2, 3)
    reason: str = "8-bit colour"
    low: tuple[float, ...] | None = None  # None: 8-bit values, untouched
    high: tuple[float, ...] | None = None
    brightening: float = 1.0  # what the darkest pixels are multiplied by; the factor falls to 1 for the brightest

    def __str__(self) -> str:
        text = f"red, green, blue = bands {','.join(map(str, self.bands))} ({self.reason})"
        if self.low is None or self.high is None:
            return text
        ranges = ", ".join(f"{low:.5g}–{high:.5g}" for low, high in zip(self.low, self.high, strict=True))
        brightened = f", shadows brightened {self.brightening:g} times" if self.brightening > 1 else ""
        return f"{text}, stretched from {ranges}{brightened}"


def parse_bands(text: str) -> tuple[int, ...]:
    """`3,2,1` as typed on a command line."""
    parts = re.split(r"[,，;\s]+", text.strip())
    if not all(part.isdecimal() for part in parts):
        raise UsageError(f"--bands takes band numbers for red, green and blue, such as 3,2,1, not {text!r}.")
    return tuple(map(int, parts))


def check_bands(bands: Sequence[int]) -> None:
    if len(bands) not in (1, 3) or min(bands) < 1:
        raise UsageError("--bands takes three band numbers (red, green, blue) or one (grey), counted from 1.")


def choose_bands(
    path: Path, descriptions: Sequence[str | None], is_8_bit: bool, asked: Sequence[int] | None
) -> tuple[tuple[int, ...], str]:
    """The bands to show and why. Colour tags are not consulted: real products get them wrong."""
    count = len(descriptions)
    if asked:
        check_bands(asked)
        if max(asked) > count:
            raise InputError(path, f"it has no band {max(asked)}", f"Give --bands numbers from 1 to {count}.")
        return tuple(asked) * (3 // len(asked)), "--bands"
    words = [set(re.findall(r"[^\W_]+", (text or "").casefold())) for text in descriptions]
    named = [[band for band, said in enumerate(words, 1) if _names_colour(said, names)] for names in _COLOUR_NAMES]
    if all(named):
        return tuple(bands[-1] for bands in named), "named in the file"
    if count < 3:
        return (1, 1, 1), "one band, shown as grey"
    if is_8_bit:
        return (1, 2, 3), "8-bit colour"
    return ((1, 2, 3), "assumed R,G,B") if count == 3 else ((3, 2, 1), "assumed B,G,R,NIR")


def _names_colour(words: set[str], names: Sequence[str]) -> bool:
    # A lone letter counts only as the whole description: the B of "B 2" stands for band.
    return not words & _OTHER_BAND_WORDS and (words == {names[1]} or bool(words & {names[0], *names[2:]}))


def fit_stretch(values: np.ndarray) -> tuple[tuple[float, ...], tuple[float, ...], float]:
    """The low and high value of each band and the brightening, from a (3, n) sample of valid pixels.

    Each band's own dark level is taken off, which removes haze, but all share one gain: stretching each band to
    the full range would turn a green forest grey and shift the colours that mark the disease. So would a gamma.
    """
    if values.size == 0:
        return (0.0,) * 3, (1.0,) * 3, 1.0
    ranks = np.array([_DARK_PERCENT, 50, _BRIGHT_PERCENT]) / 100 * (values.shape[1] - 1)
    low, median, high = np.sort(values, axis=1)[:, ranks.round().astype(int)].T.astype(float)
    usual = (median - low).max()
    # Clouds and roofs may burn out; the canopy must not go black for their sake.
    span = min((high - low).max(), max(6 * usual, median.max()))
    if span <= 0:
        low, span = np.minimum(low, 0), 2 * np.abs(values.astype(float)).max() or 1.0
    needed = (span / usual - 1) / (1 / _MEDIAN_BRIGHTNESS - 1) if usual else 1
    brightening = np.clip(needed, 1, _MOST_BRIGHTENING)
    return tuple(low.tolist()), tuple((low + span).tolist()), round(float(brightening), 2)


def render(planes: np.ndarray, rendering: Rendering, out: np.ndarray) -> None:
    """Write three (height, width) planes into `out`, (height, width, 3) uint8."""
    import cv2

    channels = list(planes)
    if rendering.low is not None and rendering.high is not None:
        is_linear = rendering.brightening == 1
        white, depth = (255, cv2.CV_8U) if is_linear else (65535, cv2.CV_16U)
        for index, (low, high) in enumerate(zip(rendering.low, rendering.high, strict=True)):
            plane, gain = channels[index], white / (high - low)
            if plane.dtype not in (np.uint16, np.int16):
                # OpenCV wraps values past the 32-bit range instead of saturating them.
                plane = np.clip(plane.astype(np.float32), low, high)
            channels[index] = cv2.addWeighted(plane, gain, plane, 0, -low * gain, dtype=depth)
        if not is_linear:
            # A pixel's three values share one divisor, so its hue and saturation stay as they are.
            brightest, least = cv2.max(cv2.max(channels[0], channels[1]), channels[2]), 1 / rendering.brightening
            divisor = cv2.addWeighted(brightest, 1 - least, brightest, 0, least * white)
            channels = [cv2.divide(channel, divisor, scale=255).astype(np.uint8) for channel in channels]
    cv2.merge(channels, out)
