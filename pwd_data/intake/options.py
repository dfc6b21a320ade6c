"""What a user can say about imagery and how it is cut."""

import difflib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import orjson

from pwd_data.errors import UsageError
from pwd_data.imagery.rendering import check_bands
from pwd_data.stages import tidy_name
from pwd_data.windows import check_tiling

DEFAULT_SIZE = 640
_PLATFORMS = {
    **dict.fromkeys(("uav", "uas", "drone", "无人机", "드론", "ドローン"), "uav"),
    **dict.fromkeys(("satellite", "卫星", "위성", "衛星"), "satellite"),
}


@dataclass(frozen=True)
class ImageOptions:
    bands: Sequence[int] | None = None  # shown as red, green and blue, counted from 1
    gsd: float | None = None  # resample to this many metres per pixel
    source_gsd: float | None = None  # metres per pixel of images that do not record it
    platform: str | None = None  # such as uav or satellite; by default it follows from the ground resolution

    def __post_init__(self) -> None:
        if self.bands is not None:
            check_bands(self.bands)
        for option, value in (("--gsd", self.gsd), ("--source-gsd", self.source_gsd)):
            if value is not None and not 0 < value < math.inf:
                raise UsageError(f"{option} must be a positive number of metres per pixel, not {value:g}.")
        if self.platform is not None:
            object.__setattr__(self, "platform", _platform(self.platform))


def _platform(given: str) -> str:
    """Any name will do, but a slip of the finger would be balanced and scored as a platform of its own."""
    name = tidy_name(given).casefold()
    if name not in _PLATFORMS and name.isalpha():
        alike = [known for known in _PLATFORMS if sorted(known) == sorted(name)]
        for known in alike or difflib.get_close_matches(name, _PLATFORMS, 1, 0.8):
            raise UsageError(f"Did you mean --platform {_PLATFORMS[known]}? A name of your own must differ more.")
    return _PLATFORMS.get(name, name)


@dataclass(frozen=True)
class Settings:
    """How one scene is cut. None is "not stated": the scene's earlier value then holds, or else the default."""

    size: int | None = None
    overlap: int | None = None
    empty: float | None = None
    bands: Sequence[int] | None = None
    gsd: float | None = None
    source_gsd: float | None = None
    has_area: bool = False  # only a part of it was labelled
    naming: str | None = None  # the --label-field or --default-label by which its layer was last read
    encoding: str | None = None  # in which its label file was last read, if not UTF-8

    def __post_init__(self) -> None:
        check_tiling(self.tile_size, self.tile_overlap)
        if self.empty is not None and not 0 <= self.empty <= 1:
            raise UsageError(f"--empty must be a share from 0 to 1, not {self.empty:g}.")

    @property
    def tile_size(self) -> int:
        return DEFAULT_SIZE if self.size is None else self.size

    @property
    def tile_overlap(self) -> int:
        return self.tile_size // 5 if self.overlap is None else self.overlap

    @classmethod
    def from_json(cls, text: str | None) -> "Settings":
        return cls(**orjson.loads(text or "{}"))

    def as_json(self) -> str:
        return orjson.dumps(self, option=orjson.OPT_SERIALIZE_NUMPY).decode()

    def over(self, earlier: "Settings") -> "Settings":
        stated = {name: value for name, value in vars(self).items() if value is not None}
        if self.size not in (None, earlier.tile_size):
            stated["overlap"] = self.overlap  # the earlier one was meant for another size
        return replace(earlier, **stated)
