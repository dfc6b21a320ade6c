"""What a user can ask of training. Whatever is None is chosen from the model, the data and the machine."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from pwd_data.errors import UsageError
from pwd_models.architecture import YOLO_SCALES

Model = Literal["scpa-net", "spw-fen", "yolov10", "retinanet"]
Preset = Literal["default", "paper"]

DEFAULT_TEXT_ENCODER = "google-bert/bert-base-uncased"
SCPA_SWITCHES = ("text", "sce", "ssrm", "ppam")
SPW_SWITCHES = ("p2", "anchors", "pwca", "ste")
MACHINE_OPTIONS = ("device", "compile")
"""These say how a run is computed and not what it learns, so they may change when it is resumed."""
_RANGES = {
    "epochs": (0.01, 1e5),
    "minutes": (0.01, 1e6),
    "batch": (2, 4096),
    "crop": (64, 4096),
    "scale": (0.02, 8),
    "learning_rate": (1e-8, 1),
    "seed": (0, 2**32 - 1),
}


@dataclass(frozen=True)
class TrainOptions:
    model: Model = "scpa-net"
    preset: Preset = "default"
    epochs: float | None = None
    """The budget in passes over the train split's pixels, over all phases. Repeatable on a CPU."""
    minutes: float | None = None
    """The budget in wall time, from start to finish."""
    backbone: str | None = None
    """A timm model, or a YOLOv10 scale such as `yolov10s`."""
    weights: str | None = None
    """A Hugging Face name, a file or an earlier run to start from; `none` for a random start."""
    scale: float | None = None
    crop: int | None = None
    batch: int | None = None
    """Crops in a step of each process."""
    learning_rate: float | None = None
    seed: int = 0
    device: str = "auto"
    compile: bool = False
    """Keep the images on the device and compile the step; on a GPU, also capture it as CUDA graphs."""
    select_platform: str | None = None
    """Choose the checkpoint and the threshold on this platform's val images only."""

    text: bool | None = None
    sce: bool | None = None
    ssrm: bool | None = None
    ppam: bool | None = None
    text_encoder: str = DEFAULT_TEXT_ENCODER
    oracle_text: bool = False
    """Steer the detector with text written from the labels, in validation too, as the paper does."""

    p2: bool | None = None
    anchors: bool | None = None
    pwca: bool | None = None
    ste: bool | None = None

    def __post_init__(self) -> None:
        for name, choices in (("model", get_args(Model)), ("preset", get_args(Preset))):
            if getattr(self, name) not in choices:
                raise UsageError(f"--{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}.")
        if self.epochs is not None and self.minutes is not None:
            raise UsageError("Give --epochs or --minutes, not both.")
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not (math.isfinite(value) and low <= value <= high):
                raise UsageError(f"--{name.replace('_', '-')} must be from {low:g} to {high:g}, not {value}.")
        # STE is a matter of data, so any model can have it.
        foreign = SCPA_SWITCHES if self.family == "spw-fen" else ("p2", "anchors", "pwca")
        if asked := [name for name in foreign if getattr(self, name)]:
            raise UsageError(f"--{asked[0]} is no part of {self.model}.")
        if self.family == "spw-fen" and self.backbone in YOLO_SCALES:
            raise UsageError(f"{self.model} needs a timm backbone such as resnet50, not {self.backbone}.")
        if self.oracle_text and not self.uses("text"):
            raise UsageError("--oracle-text needs SCPA-Net's text branch.")

    @property
    def family(self) -> Literal["scpa-net", "spw-fen"]:
        return "scpa-net" if self.model in ("scpa-net", "yolov10") else "spw-fen"

    def uses(self, switch: str) -> bool:
        """Whether a part is on: as asked, else as the model has it."""
        if (asked := getattr(self, switch)) is not None:
            return bool(asked)
        if switch == "ppam" and self.preset == "default":
            return False
        return switch in {"scpa-net": SCPA_SWITCHES, "spw-fen": SPW_SWITCHES}.get(self.model, ())
