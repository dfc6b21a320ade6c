"""What a photo's EXIF and XMP say about the camera."""

import math
import re
import struct
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pwd_data.imagery.camera import aircraft_axes, focal_pixels, gimbal_axes

_EXIF_IFD, _GPS_IFD, _TIFF_XMP = 0x8769, 0x8825, 700
_MM_PER_RESOLUTION_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
# XMP holds a value as an attribute or, after an editor has saved it, as an element.
_XMP_NUMBER = re.compile(rb"(?:drone-dji|Camera):(\w+)\s*(?:=\s*[\"']|>)\s*([-+]?\d{1,9}(?:\.\d*)?)\s*[\"'<]")


class Recorded(NamedTuple):
    """What one source, a photo's tags or a row of a POS table, records."""

    lonlat: tuple[float, float] | None = None
    altitude: float | None = None  # above sea level
    height: float | None = None  # above the take-off point or the ground
    axes: np.ndarray | None = None  # of the sensor
    focal_px: float | None = None


def read_tags(path: Path, size: tuple[int, int]) -> Recorded:
    from PIL import Image, JpegImagePlugin

    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            is_jpeg = file.read(2) == b"\xff\xd8"
            file.seek(0)
            image = JpegImagePlugin.JpegImageFile(file) if is_jpeg else Image.open(file)
            # Asking a PNG for EXIF that its header lacks would decode it.
            exif = image.getexif() if "exif" in image.info or image.format == "TIFF" else Image.Exif()
            gps, camera = exif.get_ifd(_GPS_IFD), exif.get_ifd(_EXIF_IFD)
            packet = image.info.get("xmp") or exif.get(_TIFF_XMP)
    except (OSError, ValueError, SyntaxError, struct.error, Image.DecompressionBombError):
        return Recorded()  # not a camera's file; reading its pixels reports any damage
    found = _XMP_NUMBER.findall(packet) if isinstance(packet, bytes) else []
    xmp = {name.decode(): float(value) for name, value in found}
    altitude = _number(gps.get(6))
    if altitude is not None and gps.get(5) in (1, b"\x01"):
        altitude = -altitude
    height = xmp.get("RelativeAltitude", xmp.get("AboveGroundAltitude"))
    altitude = xmp.get("AbsoluteAltitude", altitude)
    return Recorded(_position(gps, xmp), altitude, height, _axes(gps, xmp), _focal_px(camera, size))


def _number(value: Any) -> float | None:
    try:
        return float(value) if math.isfinite(value) else None
    except (TypeError, ZeroDivisionError):
        return None


def _position(gps: Mapping[int, Any], xmp: Mapping[str, float]) -> tuple[float, float] | None:
    def degrees(tag: int, negative: str) -> float | None:
        parts = [_number(part) for part in (gps[tag] if isinstance(gps.get(tag), tuple) else [gps.get(tag)])]
        if not parts or None in parts:
            return None
        value = sum((part or 0) / 60**place for place, part in enumerate(parts))
        return -abs(value) if str(gps.get(tag - 1, "")).upper().startswith(negative) else value

    # Some DJI firmware misspells the name.
    in_xmp = xmp.get("GpsLongitude", xmp.get("GpsLongtitude")), xmp.get("GpsLatitude")
    for longitude, latitude in ((degrees(4, "W"), degrees(2, "S")), in_xmp):
        # A receiver without a fix writes zeros.
        if longitude is not None and latitude is not None and abs(longitude) + abs(latitude) > 0:  # noqa: SIM102
            if abs(longitude) <= 180 and abs(latitude) < 90:
                return longitude, latitude
    return None


def _axes(gps: Mapping[int, Any], xmp: Mapping[str, float]) -> np.ndarray | None:
    flight_yaw = xmp.get("FlightYawDegree")
    yaw, pitch, roll = (xmp.get(f"Gimbal{angle}Degree") for angle in ("Yaw", "Pitch", "Roll"))
    if yaw is not None and (yaw or pitch or roll):  # models that do not record the gimbal write three zeros
        # As one rotation, (yaw + 180°, roll 180°) straight down is the same as (yaw, roll 0).
        axes = gimbal_axes(yaw, -90 if pitch is None else pitch, roll or 0)
        if flight_yaw is not None and abs(roll or 0) > 90:
            # Some models turn the roll round and not the yaw. The aircraft's nose tells which.
            folded = gimbal_axes(yaw, -90 if pitch is None else pitch, (roll or 0) - 180)
            return max(axes, folded, key=lambda option: option[0] @ gimbal_axes(flight_yaw, 0, 0)[0])
        return axes
    if "Yaw" in xmp:
        return aircraft_axes(xmp["Yaw"], xmp.get("Pitch", 0), xmp.get("Roll", 0))
    heading = _number(gps.get(17)) if flight_yaw is None else flight_yaw
    return None if heading is None else aircraft_axes(heading, 0, 0)


def _focal_px(camera: Mapping[int, Any], size: tuple[int, int]) -> float | None:
    if equivalent := _number(camera.get(0xA405)):
        return focal_pixels(equivalent, size)
    focal_mm, density = _number(camera.get(0x920A)), _number(camera.get(0xA20E))
    unit_mm = _MM_PER_RESOLUTION_UNIT.get(camera.get(0xA210, 2))
    if not (focal_mm and density and unit_mm):
        return None
    # The density is that of the sensor's own pixels, also in a copy that was made smaller.
    recorded_side = max(_number(camera.get(tag)) or 0 for tag in (0xA002, 0xA003)) or max(size)
    return focal_mm * density / unit_mm * max(size) / recorded_side
