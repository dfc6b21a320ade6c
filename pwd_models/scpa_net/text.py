"""The text branch of SCE: alignment with the descriptions and gates on the head's inputs (SCPA-Net, Eq. 7 to 11)."""

import torch
from torch import Tensor, nn


class TextBranch(nn.Module):
    """Works on sentence vectors from a frozen encoder, so the encoder itself is no part of the network.

    A new scene has no labels to write a description from. The gates are therefore steered by `prompt`, the
    vector of one fixed sentence, in training and prediction alike.
    """

    prompt: Tensor

    def __init__(self, text_size: int, deepest_channels: int, level_channels: list[int], shared: int = 256) -> None:
        super().__init__()
        self.register_buffer("prompt", torch.zeros(1, text_size))
        self.text_projection = nn.Linear(text_size, shared, bias=False)
        self.visual_projection = nn.Linear(deepest_channels, shared, bias=False)
        self.text_gates = nn.ModuleList(nn.Linear(shared, channels) for channels in level_channels)
        self.context_gates = nn.ModuleList(nn.Linear(channels, channels) for channels in level_channels)

    def alignment(self, enhanced: Tensor, text: Tensor) -> Tensor:
        """One loss per image, from features (B, C, H, W) and text vectors (B, text_size)."""
        visual = self.visual_projection(enhanced.mean((2, 3)))  # Eq. 8
        projected = self.text_projection(text)  # Eq. 7
        return 1 - nn.functional.cosine_similarity(visual.float(), projected.float())  # Eq. 9

    def forward(self, levels: list[Tensor], text: Tensor | None = None) -> list[Tensor]:
        """Gate each level. An image whose text vector is all zero has no description and gets the prompt."""
        steering = self.prompt if text is None else torch.where((text != 0).any(1, keepdim=True), text, self.prompt)
        projected = self.text_projection(steering)
        gated = []
        for level, from_text, from_context in zip(levels, self.text_gates, self.context_gates, strict=True):
            weights = (from_text(projected) + from_context(level.mean((2, 3)))).sigmoid()  # Eq. 10
            gated.append(level * (1 + weights[:, :, None, None]))  # Eq. 11
        return gated

    @torch.no_grad()
    def mean_cosine(self, texts: Tensor) -> float:
        """How alike two or more text vectors are once projected. Eq. 9 has no negatives: 1 means that it collapsed."""
        unit = nn.functional.normalize(self.text_projection(texts.to(self.prompt)))
        return float(1 - torch.pdist(unit).square().mean() / 2)
