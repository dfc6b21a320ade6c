"""The schedule: which weights learn when, and how fast."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from torch import nn

from pwd_models.network import Network


@dataclass(frozen=True)
class Phase:
    name: str
    trains: Literal["new", "everything", "output end"]
    end: float
    """The share of the whole budget that is spent when this phase ends."""
    rates: tuple[tuple[float, float], ...]
    """Corners of the learning rate's curve: (share of the phase, share of the full rate)."""
    task: int | None = None
    """PPAM's task, from 0 (obvious crowns) to 2 (faint ones)."""

    def rate(self, done: float) -> float:
        shares, rates = np.transpose(self.rates)
        return float(np.interp(done, shares, rates))


# SCE's and SSRM's three stages, which run together (SCPA-Net, sections 2.2.1 and 2.2.2).
_SCPA_NET = (
    Phase("new modules", "new", 0.03, ((0, 0.05), (1, 1))),
    Phase("joint", "everything", 0.94, ((0, 0.2), (0.03, 1), (0.3, 1), (1, 0.03))),
    Phase("refinement", "output end", 1, ((0, 0.1), (1, 0.01))),
)
_BEFORE_PPAM = 0.7
_TASK_RATES = ((0, 0.02), (0.1, 0.2), (1, 0.01))
_SPW_FEN = (Phase("joint", "everything", 1, ((0, 0.02), (0.05, 1), (0.3, 1), (1, 0.02))),)
# Steps at epochs 80 and 110 of 120 (SPW-FEN, section 3.1).
_SPW_FEN_PAPER = (
    Phase("joint", "everything", 1, ((0, 1), (80 / 120, 1), (80 / 120, 0.1), (110 / 120, 0.1), (110 / 120, 0.01))),
)


def schedule(family: str, *, paper: bool, ppam: bool) -> tuple[Phase, ...]:
    if family == "spw-fen":
        return _SPW_FEN_PAPER if paper else _SPW_FEN
    if not ppam:
        return _SCPA_NET
    ends = np.linspace(_BEFORE_PPAM, 1, 4)[1:].tolist()
    tasks = [Phase(f"PPAM task {task + 1}", "everything", end, _TASK_RATES, task) for task, end in enumerate(ends)]
    return (*(replace(phase, end=phase.end * _BEFORE_PPAM) for phase in _SCPA_NET), *tasks)


def freeze(network: Network, phase: Phase, pretrained: set[str]) -> None:
    """Put the network in training mode for a phase. Weights that are still random are never frozen."""
    output_end = {id(parameter) for module in network.output_end() for parameter in module.parameters()}
    for name, parameter in network.named_parameters():
        is_new = phase.trains == "new" and name not in pretrained
        parameter.requires_grad_(phase.trains == "everything" or id(parameter) in output_end or is_new)
    # YOLO's box decoder is a convolution whose weights are constants.
    for name, module in network.named_modules():
        if name.endswith(".dfl"):
            module.requires_grad_(False)
    network.train()
    if phase.trains == "output end":  # The features must stay as they are, and so must their statistics.
        for module in network.modules():
            if isinstance(module, nn.BatchNorm2d) and not module.weight.requires_grad:
                module.eval()
