"""One optimisation step, and everything that steps change."""

import copy
from collections.abc import Iterator, Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.backends.cpu import get_cpu_capability

from pwd_models.architecture import Architecture
from pwd_models.devices import send
from pwd_models.network import Network, Outputs, Targets
from pwd_models.training.alarms import Lookout, most_certain
from pwd_models.training.augmenting import draw_turns
from pwd_models.training.compiling import compiled
from pwd_models.training.crops import Cropper, Place
from pwd_models.training.feeding import Feeder
from pwd_models.training.optimising import build_optimiser
from pwd_models.training.ppam import Retention
from pwd_models.training.team import Team
from pwd_models.training.winograd import use_winograd

_MAX_GRADIENT_NORM = 10.0
_AVERAGE_EVERY = 4


class Learner:
    """The network with its optimiser, its moving average and, under PPAM, what it retains of earlier tasks."""

    def __init__(
        self,
        network: Network,
        architecture: Architecture,
        cropper: Cropper,
        pretrained: set[str],
        team: Team,
        device: torch.device,
        *,
        oracle: bool,
        compiles: bool,
    ) -> None:
        self.architecture, self.cropper, self.recipe = architecture, cropper, cropper.recipe
        self.team, self.device, self.precision = team, device, team.precision(device)
        self.oracle, self.compiles = oracle, compiles
        self.network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = copy.deepcopy(network).eval().requires_grad_(False)
        # Measured to gain on AVX2; processors with wider kernels may not.
        if (device.type, self.precision, compiles, get_cpu_capability()) == ("cpu", torch.float32, False, "AVX2"):
            use_winograd(network)
        self.optimiser = build_optimiser(network, self.recipe, pretrained)
        self.scaler = torch.amp.GradScaler(device.type, enabled=self.precision == torch.float16)
        self.retention: Retention | None = None
        self._feeder = Feeder(cropper, network, architecture, device, static=compiles)
        self._lookout = Lookout(cropper, lags=compiles and device.type == "cuda")
        # Two parts, so that a longer padding of the targets does not compile the network again.
        self._run = compiled(self._forward) if compiles else self._forward
        self._judge = compiled(self._losses) if compiles else self._losses
        self._weights = list(network.parameters())
        self._statistics = _statistics(network)
        self._averaged = [*self.average.parameters(), *_statistics(self.average)]

    def step(
        self, places: list[Place], replayed: int, side: int, rate: float, rng: np.random.Generator, *, settled: bool
    ) -> Mapping[str, Tensor]:
        """Learn from one batch, whose last `replayed` crops are from earlier tasks. Returns the weighted losses."""
        self.optimiser.zero_grad()
        if self.compiles:
            torch.compiler.cudagraph_mark_step_begin()
        turns = draw_turns(len(places), rng, quarter_turns=self.recipe.quarter_turns)
        images, targets, text = self._feeder.batch(places, side, turns, rng)
        with torch.no_grad():
            taught = None if self.retention is None else self._run(self.retention.teacher, images, text)
        outputs = self._run(self.network, images, text)
        losses, certain = self._judge(outputs, taught, targets, replayed, send(torch.tensor(settled), self.device))
        terms = torch.stack(list(losses.values()))
        self._descend(terms.sum(), rate)  # Eq. 29
        self._lookout.note(places, side, turns, certain)
        return dict(zip(losses, terms.detach(), strict=True))

    def image_losses(self, places: Iterator[Place], side: int, rng: np.random.Generator) -> Iterator[Tensor]:
        """The detection loss of one crop at a time, for the Fisher information."""
        feeder = Feeder(self.cropper, self.network.eval(), self.architecture, self.device, static=False)
        for place in places:
            batch = feeder.batch([place], side, np.zeros((1, 3), bool), rng)
            yield self.network.detection_loss(self.network(batch.images, batch.text, oracle=self.oracle), batch.targets)

    @torch.no_grad()
    def update_average(self, step: int, *, now: bool = False) -> None:
        if now or step % _AVERAGE_EVERY == 0:
            weight = _AVERAGE_EVERY / max(self.recipe.averaging * step, _AVERAGE_EVERY)
            torch._foreach_lerp_(self._averaged, self._weights + self._statistics, weight)

    def _forward(self, network: Network, images: Tensor, text: Tensor | None) -> Outputs:
        """In mixed precision, but hands back fp32: in bf16, boxes would move by pixels."""
        with torch.autocast(self.device.type, self.precision, enabled=self.precision != torch.float32):
            outputs: Outputs = network(images, text, oracle=self.oracle)
        return Outputs({name: head.float() for name, head in outputs.heads.items()}, *outputs[1:])

    def _losses(
        self, outputs: Outputs, taught: Outputs | None, targets: Targets, replayed: int, settled: Tensor
    ) -> tuple[dict[str, Tensor], Tensor | None]:
        """The terms of the loss, and the most certain detections if the recipe looks for false alarms."""

        def detection(rows: slice) -> Tensor:
            return self.network.detection_loss(outputs.rows(rows), targets.rows(rows), static=self.compiles)

        current = len(targets.valid) - replayed
        losses = {"detection": detection(slice(current))}  # Eq. 25
        if outputs.alignment is not None:
            described = targets.valid.any(1)
            alignment = (outputs.alignment * described).sum() / described.sum().clamp(min=1)
            losses["alignment"] = self.recipe.alignment_weight * alignment  # Eq. 12
        if replayed:
            losses["replay"] = detection(slice(current, None))  # Eq. 26
        if self.retention is not None:
            retained = self.retention(self.network, outputs, taught, losses["detection"], settled)
            losses["distillation"], losses["ewc"] = retained
        return losses, most_certain(self.network, outputs) if self.recipe.negative_share else None

    def _descend(self, loss: Tensor, rate: float) -> None:
        self.scaler.scale(loss).backward()
        learning = [weight for weight in self._weights if weight.requires_grad]
        if self.team.size > 1:
            gradients = []
            for weight in learning:  # A weight that had no part in this batch may have had one in another's.
                weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
                gradients.append(weight.grad)
            lambdas = [] if self.retention is None else [self.retention.lambdas]
            self.team.average(gradients + self._statistics + lambdas)
        self.scaler.unscale_(self.optimiser)
        nn.utils.clip_grad_norm_(learning, _MAX_GRADIENT_NORM)
        for group in self.optimiser.param_groups:
            group["lr"] = rate * group["rate_share"]
        self.scaler.step(self.optimiser)
        self.scaler.update()


def _statistics(network: Network) -> list[Tensor]:
    """What changes in training without being a weight."""
    return [buffer for name, buffer in network.named_buffers() if name.endswith(("running_mean", "running_var"))]
