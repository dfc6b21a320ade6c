"""Spurious-correlation suppression by relational modelling, SSRM (SCPA-Net, Eq. 13 to 23)."""

import torch
from torch import Tensor, nn


def _mlp(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.SiLU(), nn.Linear(outputs, outputs))


class NodePicker(nn.Module):
    """Project the highest-scoring places of (B, C, H, W) features to nodes (B, K, width): Eq. 13 and 14."""

    def __init__(self, channels: int, width: int, count: int) -> None:
        super().__init__()
        self.count = count
        self.projection = nn.Linear(channels, width)
        self.score = nn.Linear(width, 1)

    def forward(self, x: Tensor) -> Tensor:
        places = nn.functional.silu(self.projection(x.flatten(2).transpose(1, 2)))
        scores, chosen = self.score(places).topk(min(self.count, places.shape[1]), dim=1)
        # Picking alone would leave the score map without a gradient, so the nodes are weighted by their scores.
        nodes: Tensor = places.gather(1, chosen.expand(-1, -1, places.shape[2])) * scores.sigmoid()
        return nodes


class Relation(nn.Module):
    """The messages that nodes of one type receive from nodes of one type, weighted by attention."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, width, bias=False)
        self.message = nn.Linear(width, width, bias=False)

    def forward(self, receivers: Tensor, senders: Tensor) -> Tensor:
        affinity = self.query(receivers) @ senders.transpose(1, 2) / senders.shape[2] ** 0.5
        messages: Tensor = affinity.softmax(-1) @ self.message(senders)
        return messages


class Propagation(nn.Module):
    """Update one type of node from its own type and from the other: one Ψ of Eq. 15."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.within = Relation(width)
        self.across = Relation(width)
        self.norm = nn.LayerNorm(width)

    def forward(self, own: Tensor, other: Tensor) -> Tensor:
        updated: Tensor = self.norm(own + nn.functional.silu(self.within(own, own) + self.across(own, other)))
        return updated


class SSRM(nn.Module):
    """Relate targets to their context, discount the context, and correct the features. (B, C, H, W) in and out."""

    def __init__(self, channels: int, width: int = 256, targets: int = 16, contexts: int = 32, steps: int = 2) -> None:
        super().__init__()
        self.steps = steps
        self.pick_targets = NodePicker(channels, width, targets)
        self.pick_contexts = NodePicker(channels, width, contexts)
        self.update_targets = Propagation(width)
        self.update_contexts = Propagation(width)
        self.confounder = _mlp(width, width)
        self.confounder_projection = nn.Linear(width, width)
        self.observation = _mlp(2 * width, width)
        self.intervention = _mlp(width, width)
        self.fusion = _mlp(2 * width, width)
        self.channel_bias = nn.Linear(width, channels)
        self.gate = nn.Conv2d(channels, 1, 1)
        self.alpha = nn.Parameter(torch.tensor(0.1))

    def forward(self, x: Tensor) -> Tensor:
        targets, contexts = self.pick_targets(x), self.pick_contexts(x)
        for _ in range(self.steps):  # Eq. 15
            targets, contexts = self.update_targets(targets, contexts), self.update_contexts(contexts, targets)
        causal = self.infer(targets.mean(1), contexts.mean(1))  # Eq. 16
        correction: Tensor = self.gate(x).sigmoid() * self.channel_bias(causal)[:, :, None, None]
        return x + self.alpha * correction  # Eq. 23

    def infer(self, target: Tensor, context: Tensor) -> Tensor:
        """Fuse the response without the context's influence with the difference that the context makes."""
        confounder = self.confounder(context)  # Eq. 17
        observed = self.observation(torch.cat([target, context], 1))  # Eq. 18
        intervened = self.intervention(target - self.confounder_projection(confounder))  # Eq. 19 and 20
        causal: Tensor = self.fusion(torch.cat([intervened, observed - intervened], 1))  # Eq. 21 and 22
        return causal
