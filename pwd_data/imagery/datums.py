"""Datums between which no shift is published, such as Xian 1980 and WGS84, which lie about 100 m apart."""

import warnings
from functools import lru_cache

from pyproj import CRS
from pyproj.transformer import AreaOfInterest, TransformerGroup

REPROJECT = "Reproject it in a GIS, with the datum parameters of your area."


def lacks_shift(first: str, second: str, longitude: float, latitude: float) -> bool:
    """Whether PROJ would take the two for one datum at this place, though they are not."""
    return _lacks_shift(first, second, round(longitude, 1), round(latitude, 1))


def datum_name(crs: str) -> str:
    geodetic = CRS(crs).geodetic_crs  # named as GIS programs list it
    return geodetic.name if geodetic else crs


@lru_cache(maxsize=256)
def _lacks_shift(first: str, second: str, longitude: float, latitude: float) -> bool:
    ours, theirs = (crs if crs.is_bound else crs.geodetic_crs for crs in (CRS(first), CRS(second)))
    if not (ours and theirs and ours.ellipsoid and theirs.ellipsoid):
        return False
    # Datums on one ellipsoid, such as CGCS2000 and WGS84, agree to about a metre.
    if abs(ours.ellipsoid.semi_major_metre - theirs.ellipsoid.semi_major_metre) <= 1:
        return False
    place = AreaOfInterest(longitude, latitude, longitude, latitude)
    with warnings.catch_warnings(action="ignore"):  # of better shifts that need a grid file
        return not TransformerGroup(ours, theirs, area_of_interest=place, allow_ballpark=False).transformers
