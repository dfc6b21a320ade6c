"""What `tile` and `convert` return."""

from dataclasses import dataclass, field

from pwd_data.accounting import LabelAccount
from pwd_data.counting import Stats
from pwd_data.errors import InputError
from pwd_data.imagery import Rendering
from pwd_data.intake.planning import Plan


@dataclass(frozen=True)
class SceneSummary:
    source: str
    status: str  # added, updated or unchanged
    images: int
    nodata_tiles: int
    label_file: str | None
    platform: str
    gsd: float | None
    rendering: Rendering


@dataclass(frozen=True)
class AddResult:
    scenes: list[SceneSummary] = field(default_factory=list)
    copies: dict[str, str] = field(default_factory=dict)  # sources that were passed over, each with its original
    labels: LabelAccount = field(default_factory=LabelAccount)  # of this command's sources
    problems: list[InputError] = field(default_factory=list)  # inputs that could not be used; the others were
    returned_images: int = 0  # the dataset's own images with a saved label file, and trees that a crew visited
    returned_changed: int = 0  # of those, the ones that are new or differ from last time
    stats: Stats | None = None  # the whole dataset afterwards; None if there was nothing to add


def summary_of(plan: Plan, images: int) -> SceneSummary:
    entry = plan.entry
    was_finished = plan.earlier and plan.earlier.options
    status = "unchanged" if plan.is_current else "updated" if was_finished else "added"
    return SceneSummary(
        entry.source, status, images, plan.nodata_tiles, entry.label_file, entry.platform, entry.gsd, entry.rendering
    )
