"""What the training loop and the detector ask of every network."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pwd_models.architecture import Architecture


class Targets(NamedTuple):
    """The true boxes of a batch, padded to one length."""

    boxes: Tensor  # (B, M, 4) xyxy
    classes: Tensor  # (B, M)
    valid: Tensor  # (B, M), False on padding and on cut crowns
    cut: Tensor  # (B, M): crowns that the crop has cut. Nobody labelled them like that, so they are not taught.

    def ignored(self, points: Tensor) -> Tensor:
        """(B, N): which of the (N, 2) points lie on a cut crown and on no whole one."""
        boxes = self.boxes[:, :, None]
        inside = ((points > boxes[..., :2]) & (points < boxes[..., 2:])).all(3)
        return (inside & self.cut[..., None]).any(1) & ~(inside & self.valid[..., None]).any(1)

    def rows(self, rows: slice) -> "Targets":
        return Targets(*(field[rows] for field in self))

    def padded(self, length: int) -> "Targets":
        more = length - self.valid.shape[1]
        return Targets(*(nn.functional.pad(field, (0, 0) * (field.ndim - 2) + (0, more)) for field in self))


class Outputs(NamedTuple):
    """A network's raw results. Every tensor has the batch first."""

    heads: dict[str, Tensor]
    levels: list[Tensor]  # the head's inputs, shallowest first
    deepest: Tensor  # the backbone's last output, after any module on it
    alignment: Tensor | None = None  # (B,) SCPA-Net's Eq. 9, when given text

    def rows(self, rows: slice) -> "Outputs":
        """The parts that a detection loss reads, for some of the images."""
        heads = {name: value[rows] for name, value in self.heads.items()}
        return Outputs(heads, [level[rows] for level in self.levels], self.deepest[rows])


class Network(nn.Module, ABC):
    """A dense detector on normalised (B, 3, H, W) images whose sides are multiples of `stride`."""

    stride: int

    @abstractmethod
    def forward(self, images: Tensor, text: Tensor | None = None, *, oracle: bool = False) -> Outputs:
        """Run the network. `text` is one vector per image; it steers the detector only with `oracle`."""

    @abstractmethod
    def decode(self, outputs: Outputs) -> tuple[Tensor, Tensor]:
        """Boxes (B, N, 4) and scores (B, N, classes) in fp32, ordered by level, row, column and anchor."""

    @abstractmethod
    def detection_loss(self, outputs: Outputs, targets: Targets, *, static: bool = False) -> Tensor:
        """The loss of fp32 outputs, on a scale that does not depend on the batch size.

        `static` gives the same loss without a shape that depends on a value, for a compiled step.
        """

    @abstractmethod
    def normalise(self, images: Tensor) -> Tensor:
        """Turn RGB from 0 to 1 into what the backbone was pretrained on."""

    @abstractmethod
    def pretrainable(self) -> nn.Module:
        """The part that published weights fit, under the names that they use."""

    @abstractmethod
    def output_end(self) -> list[nn.Module]:
        """The head and the paper's modules: what the first and third phase train."""


def cell_centres(level: Tensor, stride: int) -> Tensor:
    """The (H * W, 2) centres of a feature map's cells, as x and y in the network's input pixels."""
    height, width = level.shape[2:]
    rows = torch.arange(height, device=level.device, dtype=torch.float32)
    columns = torch.arange(width, device=level.device, dtype=torch.float32)
    y, x = torch.meshgrid(rows, columns, indexing="ij")
    return (torch.stack([x, y], -1).reshape(-1, 2) + 0.5) * stride


def build_network(architecture: Architecture) -> Network:
    """Build a network with random weights."""
    if architecture.family == "scpa-net":
        from pwd_models.scpa_net.network import ScpaNet

        return ScpaNet(architecture)
    from pwd_models.spw_fen.network import SpwFen

    return SpwFen(architecture)
