"""SCPA-Net's network (its Figure 3). With text, SCE and SSRM off it is plain YOLOv10."""

import torch
from torch import Tensor, nn

from pwd_models.architecture import YOLO_SCALES, Architecture
from pwd_models.network import Network, Outputs, Targets, cell_centres
from pwd_models.scpa_net.bodies import TimmBody, YoloBody
from pwd_models.scpa_net.loss import yolo_loss
from pwd_models.scpa_net.sce import SCE
from pwd_models.scpa_net.ssrm import SSRM
from pwd_models.scpa_net.static_loss import static_yolo_loss
from pwd_models.scpa_net.text import TextBranch


class ScpaNet(Network):
    """SCE and then SSRM on the backbone's deepest output, and text gates on the head's inputs."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.one_to_one = architecture.one_to_one
        self.body: YoloBody | TimmBody
        if architecture.backbone in YOLO_SCALES:
            self.body = YoloBody(architecture.backbone, architecture.classes, one_to_one=self.one_to_one)
        else:
            self.body = TimmBody(architecture.backbone, architecture.classes, architecture.width)
        self.strides = [int(stride) for stride in self.body.head.stride]
        self.stride = self.strides[-1]
        channels = self.body.deepest_channels
        self.sce = SCE(channels) if architecture.sce else nn.Identity()
        self.ssrm = SSRM(channels, min(256, channels // 2)) if architecture.ssrm else nn.Identity()
        text_size = architecture.text_size
        self.text = TextBranch(text_size, channels, self.body.level_channels) if text_size else None

    def forward(self, images: Tensor, text: Tensor | None = None, *, oracle: bool = False) -> Outputs:
        *shallow, deepest = self.body.encode(images)
        enhanced = self.sce(deepest)
        deepest = self.ssrm(enhanced)
        levels = self.body.merge([*shallow, deepest])
        alignment = None
        if self.text is not None:
            levels = self.text(levels, text if oracle else None)
            alignment = None if text is None else self.text.alignment(enhanced, text)
        head = self.body.head
        heads = self._branch(levels, head.cv2, head.cv3, "")
        if self.one_to_one:
            detached = [level.detach() for level in levels]
            heads |= self._branch(detached, head.one2one_cv2, head.one2one_cv3, "single_")
        return Outputs(heads, levels, deepest, alignment)

    @staticmethod
    def _branch(levels: list[Tensor], boxes: nn.ModuleList, scores: nn.ModuleList, prefix: str) -> dict[str, Tensor]:
        def cells(layers: nn.ModuleList) -> Tensor:
            # Joined channels last, as they lie in memory, so that neither they nor their gradients are transposed.
            maps = [layer(level).permute(0, 2, 3, 1).flatten(1, 2) for layer, level in zip(layers, levels, strict=True)]
            return torch.cat(maps, 1).transpose(1, 2)

        return {prefix + "boxes": cells(boxes), prefix + "scores": cells(scores)}

    def decode(self, outputs: Outputs) -> tuple[Tensor, Tensor]:
        prefix = "single_" if self.one_to_one else ""
        bins = outputs.heads[prefix + "boxes"].float().unflatten(1, (4, -1)).softmax(2)
        steps = torch.arange(bins.shape[2], device=bins.device, dtype=torch.float32)
        reach = (bins * steps[:, None]).sum(2).transpose(1, 2)  # (B, N, 4): cells to the left, top, right, bottom
        centres, cell = self._cells(outputs)
        boxes = torch.cat([centres - reach[..., :2] * cell, centres + reach[..., 2:] * cell], 2)
        return boxes, outputs.heads[prefix + "scores"].float().transpose(1, 2).sigmoid()

    def detection_loss(self, outputs: Outputs, targets: Targets, *, static: bool = False) -> Tensor:
        centres, cells = self._cells(outputs)
        ignored = targets.ignored(centres)[:, None]

        def branch_loss(prefix: str, top: int) -> Tensor:
            # A score that is fixed at certain background costs nothing and learns nothing.
            bins, scores = outputs.heads[prefix + "boxes"], outputs.heads[prefix + "scores"].masked_fill(ignored, -20)
            if static:
                return static_yolo_loss(bins, scores, centres, cells, targets, top, least_side=self.strides[1])
            return yolo_loss(self.body.head, bins, scores, outputs.levels, targets, top)

        return branch_loss("", top=10) + (branch_loss("single_", top=1) if self.one_to_one else 0)

    def _cells(self, outputs: Outputs) -> tuple[Tensor, Tensor]:
        """The centres (N, 2) and sides (N, 1) of all levels' cells, in pixels."""
        grids = [cell_centres(level, stride) for level, stride in zip(outputs.levels, self.strides, strict=True)]
        sides = [torch.full_like(grid[:, :1], stride) for grid, stride in zip(grids, self.strides, strict=True)]
        return torch.cat(grids), torch.cat(sides)

    def normalise(self, images: Tensor) -> Tensor:
        return self.body.normalise(images)

    def pretrainable(self) -> nn.Module:
        return self.body.pretrainable()

    def output_end(self) -> list[nn.Module]:
        return [module for module in (self.sce, self.ssrm, self.text, self.body.head) if module is not None]
