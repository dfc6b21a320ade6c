"""What a network is built from: plain values that a run stores and that need no torch to read."""

from dataclasses import dataclass
from typing import Literal

YOLO_SCALES = tuple(f"yolov10{scale}" for scale in "nsmblx")


@dataclass(frozen=True)
class Architecture:
    """Everything needed to build a network again. The plain baselines are these with the switches off."""

    family: Literal["scpa-net", "spw-fen"]
    classes: int
    backbone: str
    """A YOLOv10 scale such as `yolov10n` (SCPA-Net only), or the name of a timm model."""
    width: int = 64
    """Channels of the neck on a timm backbone."""
    scale: float = 1.0
    """Images are resized by this factor before the network sees them."""
    centring: float = 0.0
    """How much of an image's mean colour is taken out of it."""
    chroma_gain: float = 1.0
    """Differences between the colour channels are multiplied by this."""
    flips: bool = False
    """Average each prediction with that of the image turned by 180 degrees."""

    # SCPA-Net
    text_size: int = 0
    """Length of a text vector; 0 leaves the text branch out."""
    sce: bool = False
    ssrm: bool = False
    one_to_one: bool = False
    """Train and predict with YOLOv10's one-to-one head."""

    # SPW-FEN
    p2: bool = False
    pwca: bool = False
    anchor_sizes: tuple[float, ...] = ()
    """One per pyramid level from the shallowest up, in pixels after resizing."""
