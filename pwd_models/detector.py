"""A trained network as a pure function of pixels: the one path that evaluation, prediction and export share."""

import torch
from torch import Tensor, nn

from pwd_models.architecture import Architecture
from pwd_models.network import Network
from pwd_models.pixels import as_float, mean_colour, prepare, rescale


class Detector(nn.Module):
    """Images in, a box and class scores for every cell out. `suppression.suppress` turns those into trees."""

    def __init__(self, network: Network, architecture: Architecture) -> None:
        super().__init__()
        self.network = network
        self.architecture = architecture

    def forward(self, images: Tensor, text: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Detect in uint8 RGB images (B, H, W, 3) of about the size that the network was trained on.

        Returns fp32 boxes (B, N, 4), as xyxy in the input's pixels, and scores (B, N, classes). `text` is for
        scoring with oracle text only.
        """
        x = rescale(as_float(images), self.architecture.scale).contiguous()
        # An export would compute the colour steps even where they change nothing.
        is_plain = (self.architecture.centring, self.architecture.chroma_gain) == (0, 1)
        x = self.network.normalise(x) if is_plain else prepare(x, mean_colour(x), self.network, self.architecture)
        x = nn.functional.pad(x, (0, -x.shape[3] % self.network.stride, 0, -x.shape[2] % self.network.stride))
        x = x.contiguous(memory_format=torch.channels_last)
        boxes, scores = self.network.decode(self.network(x, text, oracle=True))
        if self.architecture.flips:
            turned_boxes, turned_scores = self._detect_turned(x, text)
            boxes, scores = (boxes + turned_boxes) / 2, (scores + turned_scores) / 2
        return boxes / self.architecture.scale, scores

    def _detect_turned(self, x: Tensor, text: Tensor | None) -> tuple[Tensor, Tensor]:
        """Detect in the image turned by 180 degrees, and turn the cells and their boxes back."""
        outputs = self.network(x.flip(2, 3), text, oracle=True)
        boxes, scores = self.network.decode(outputs)
        cells = [level.shape[2] * level.shape[3] for level in outputs.levels]
        per_cell = boxes.shape[1] // sum(cells)

        def turn_back(values: Tensor) -> Tensor:
            levels = values.unflatten(1, (-1, per_cell)).split(cells, 1)
            return torch.cat([level.flip(1) for level in levels], 1).flatten(1, 2)

        left, top, right, bottom = turn_back(boxes).unbind(2)
        height, width = x.shape[2:]
        return torch.stack([width - right, height - bottom, width - left, height - top], 2), turn_back(scores)
