"""The progressive phenotype adaptation mechanism, PPAM (SCPA-Net, Eq. 24 to 29)."""

import copy
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from pwd_data.boxes import SMALL_AREA, areas, iou
from pwd_data.dataset import Sample
from pwd_models.network import Network, Outputs
from pwd_models.suppression import Detections

TASKS = 3
REPLAY_SHARES = (0.0, 0.25, 0.5)
"""Of a batch, in each task."""
_TEXT_DIFFICULTY = {"late": 0.0, "middle": 0.05, "early": 0.10, None: 0.05}
_CONFIDENCE, _MATCH_IOU = 0.25, 0.5
_SHARE_OF_DETECTION_LOSS = 0.1


def difficulty(sample: Sample, found: Detections) -> float:
    """Eq. 24, for an image with trees. A missed tree counts with confidence and IoU 0."""
    found = found[found.scores >= _CONFIDENCE]
    overlaps = iou(found.boxes, sample.boxes)
    confidence, overlap = np.zeros((2, len(sample.boxes)))
    for score, row in zip(found.scores, overlaps, strict=True):  # Most certain first; each tree is found once.
        tree = np.argmax(row * (overlap == 0))
        if overlap[tree] == 0 and row[tree] >= _MATCH_IOU:
            confidence[tree], overlap[tree] = score, row[tree]
    missed, small = np.mean(overlap == 0), np.mean(areas(sample.boxes) < SMALL_AREA)
    text = np.mean([_TEXT_DIFFICULTY[stage] for stage in sample.stages])
    return float(0.35 * (1 - confidence.mean()) + 0.35 * (1 - overlap.mean()) + 0.20 * missed + 0.10 * small + text)


def split_tasks(difficulties: np.ndarray) -> list[list[int]]:
    """Equal thirds from easy to hard. Images without a score (NaN), such as empty ones, are spread evenly."""
    unscored = np.flatnonzero(np.isnan(difficulties))
    ranked = np.argsort(difficulties, kind="stable")[: len(difficulties) - len(unscored)]
    # With fewer than three scored images a task would have no tree to learn from.
    thirds = np.array_split(ranked, TASKS) if len(ranked) >= TASKS else [ranked] * TASKS
    tasks = [[*third.tolist(), *unscored[task::TASKS].tolist()] for task, third in enumerate(thirds)]
    return [task or list(range(len(difficulties))) for task in tasks]


def distillation(student: Outputs, teacher: Outputs) -> Tensor:
    """Eq. 27, as a mean per element, over the deepest features and the head's inputs."""
    pairs = zip([student.deepest, *student.levels], [teacher.deepest, *teacher.levels], strict=True)
    return torch.stack([nn.functional.mse_loss(ours.float(), theirs.float()) for ours, theirs in pairs]).mean()


def consolidation(parameters: Iterable[Tensor], anchors: Iterable[Tensor], fisher: Iterable[Tensor]) -> Tensor:
    """Eq. 28."""
    terms = zip(parameters, anchors, fisher, strict=True)
    return torch.stack([(weight * (now - before).square()).sum() for now, before, weight in terms]).sum()


class Retention(nn.Module):
    """What is kept of earlier tasks: the model as it was, each weight's importance, and the λs of Eq. 29."""

    lambdas: Tensor

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.teacher = copy.deepcopy(network).eval().requires_grad_(False)
        self.fisher = nn.ParameterList(torch.zeros_like(weight) for weight in network.parameters())
        self.fisher.requires_grad_(False)
        self.register_buffer("lambdas", torch.zeros(2, device=self.fisher[0].device))

    def remember(self, network: Network, losses: Iterable[Tensor]) -> None:
        """End a task. `losses` yields the detection loss of one of its images at a time."""
        self.teacher.load_state_dict(network.state_dict())
        self.lambdas.zero_()
        pairs = [pair for pair in zip(network.parameters(), self.fisher, strict=True) if pair[0].requires_grad]
        squares, count = [torch.zeros_like(weight) for weight, _ in pairs], 0
        for loss in losses:
            gradients = torch.autograd.grad(loss, [weight for weight, _ in pairs], materialize_grads=True)
            for total, gradient in zip(squares, gradients, strict=True):
                total += gradient.square()
            count += 1
        for (_, importance), total in zip(pairs, squares, strict=True):
            importance += total / count

    def forward(
        self, network: Network, ours: Outputs, theirs: Outputs, detection: Tensor, settled: Tensor
    ) -> Sequence[Tensor]:
        """The weighted distillation and EWC terms, given our outputs and the teacher's.

        The paper gives no λs, and both terms are near zero when a task starts. They are therefore fixed once the
        task has `settled`, at values that make each a tenth of the detection loss at that step.
        """
        drift = consolidation(network.parameters(), self.teacher.parameters(), self.fisher)
        terms = torch.stack([distillation(ours, theirs), drift])
        wanted = (_SHARE_OF_DETECTION_LOSS * detection / terms).detach().nan_to_num(0, posinf=0)
        lambdas = torch.where((self.lambdas == 0) & settled, wanted, self.lambdas)
        self.lambdas.copy_(lambdas)
        return (lambdas * terms).unbind()
