"""Keeping a crew from being sent 100 m astray by a datum that has no published shift."""

from pathlib import Path

from pwd_data.errors import InputError
from pwd_data.imagery.datums import REPROJECT, datum_name, lacks_shift
from pwd_data.imagery.georeference import WGS84
from pwd_data.trees.planning import Survey
from pwd_data.trees.views import MapPlacement, PhotoPlacement


def local_grid(survey: Survey) -> str | None:
    """The scenes' own CRS, if their trees can be placed in it but have no true longitude and latitude."""
    return next((crs for _, crs, *lonlat in _places(survey) if lacks_shift(crs, WGS84, *lonlat)), None)


def check_datum(survey: Survey, crs: str, user: Path | str, remedy: str = REPROJECT) -> None:
    """Raise unless each scene's trees can be placed in `crs`, which the file or option `user` needs."""
    for path, own, *lonlat in _places(survey):
        if lacks_shift(own, crs, *lonlat):
            cause = f"it needs {datum_name(crs)}, and no shift is known to that from {datum_name(own)} of {path.name}"
            raise InputError(user, cause, remedy)


def _places(survey: Survey) -> list[tuple[Path, str, float, float]]:
    places: list[tuple[Path, str, float, float]] = []
    for plan in survey.plans:
        if isinstance(plan.placement, MapPlacement):
            place = plan.placement.georeference
            longitude, latitude = place.to_lonlat((0, 0)).tolist()
            places.append((plan.scene.path, str(place.crs), longitude, latitude))
        elif isinstance(plan.placement, PhotoPlacement):
            places.append((plan.scene.path, WGS84, plan.placement.pose.longitude, plan.placement.pose.latitude))
    return places
