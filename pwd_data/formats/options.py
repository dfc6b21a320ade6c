"""What a user can say about label files."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pwd_data.errors import UsageError
from pwd_data.files import as_paths
from pwd_data.text import check_encoding

MAX_CROWN_M = 60


@dataclass(frozen=True)
class LabelOptions:
    labels: Sequence[Path] = ()  # files or folders; they come before what lies beside the images
    encoding: str | None = None  # of text files; UTF-8 by default
    crown_size: float | None = None  # metres across the box that a point becomes
    crs: str | None = None  # of layers and lists that state none
    area: Path | None = None  # a layer of the polygons that were labelled
    label_field: str | None = None  # the attribute that holds the class
    default_label: str | None = None  # for shapes without a name

    def __post_init__(self) -> None:
        # Scripts give paths as text, and one label file without a list around it.
        object.__setattr__(self, "labels", as_paths(self.labels))
        object.__setattr__(self, "area", self.area and Path(self.area))
        check_encoding(self.encoding)
        if self.crown_size is not None and not (math.isfinite(self.crown_size) and 0 < self.crown_size <= MAX_CROWN_M):
            raise UsageError(f"--crown-size must be above 0 and at most {MAX_CROWN_M} metres, not {self.crown_size:g}.")
        if self.crs is not None:
            from pyproj import CRS
            from pyproj.exceptions import CRSError

            try:
                CRS.from_user_input(self.crs)
            except CRSError as error:
                raise UsageError(f"--labels-crs must be a CRS such as EPSG:4326, not {self.crs!r}.") from error
