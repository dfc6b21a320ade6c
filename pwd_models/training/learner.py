"""One optimisation step, and everything that steps change."""

import copy
from collections.abc import Iterator, Mapping

import numpy as np
import torch
from lightning_fabric import Fabric
from torch import Tensor

from pwd_models.architecture import Architecture
from pwd_models.network import Network, Outputs, Targets
from pwd_models.pixels import as_float, prepare
from pwd_models.training.augmenting import draw_turns, recolour, turn, turn_back
from pwd_models.training.crops import Cropper, Place
from pwd_models.training.optimising import build_optimiser
from pwd_models.training.ppam import Retention
from pwd_models.training.recipe import Recipe

_MAX_GRADIENT_NORM = 10.0
_AVERAGE_EVERY = 4
_ALARM_CANDIDATES = 48


class Learner:
    """The network with its optimiser, its moving average and, under PPAM, what it retains of earlier tasks."""

    def __init__(
        self,
        fabric: Fabric,
        network: Network,
        architecture: Architecture,
        recipe: Recipe,
        cropper: Cropper,
        pretrained: set[str],
        *,
        oracle: bool,
    ) -> None:
        self.fabric, self.architecture, self.recipe, self.cropper = fabric, architecture, recipe, cropper
        self.oracle = oracle
        self.network = network.to(fabric.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = copy.deepcopy(network).eval().requires_grad_(False)
        # A fused optimiser unscales fp16 gradients itself, too late for clipping.
        self.optimiser = build_optimiser(network, recipe, pretrained, fused=self.scaler is None)
        # Fabric's wrappers run the forward pass in mixed precision and hand back fp32, in which losses are taken.
        self._forward, self._optimiser = fabric.setup(network, self.optimiser)
        self.retention: Retention | None = None

    @property
    def scaler(self) -> torch.amp.GradScaler | None:
        return getattr(self.fabric.strategy.precision, "scaler", None)

    def step(
        self, places: list[Place], replayed: int, side: int, rate: float, rng: np.random.Generator, *, settled: bool
    ) -> Mapping[str, Tensor]:
        """Learn from one batch, whose last ``replayed`` crops are from earlier tasks. Returns the weighted losses."""
        turns = draw_turns(len(places), rng, quarter_turns=self.recipe.quarter_turns)
        images, targets, text = self._inputs(places, side, turns, rng)
        outputs: Outputs = self._forward(images, text, oracle=self.oracle)
        current, earlier = slice(len(places) - replayed), slice(len(places) - replayed, None)
        losses = {"detection": self.network.detection_loss(outputs.rows(current), targets.rows(current))}  # Eq. 25
        if outputs.alignment is not None:
            described = targets.valid.any(1)
            alignment = (outputs.alignment * described).sum() / described.sum().clamp(min=1)
            losses["alignment"] = self.recipe.alignment_weight * alignment  # Eq. 12
        if replayed:
            losses["replay"] = self.network.detection_loss(outputs.rows(earlier), targets.rows(earlier))  # Eq. 26
        if self.retention is not None:
            with torch.no_grad(), self.fabric.autocast():
                teacher = self.retention.teacher(images, text, oracle=self.oracle)
            retained = self.retention(self.network, outputs, teacher, losses["detection"], settled)
            losses["distillation"], losses["ewc"] = retained

        for group in self.optimiser.param_groups:
            group["lr"] = rate * group["rate_share"]
        self._optimiser.zero_grad()
        self.fabric.backward(torch.stack(list(losses.values())).sum())  # Eq. 29
        self.fabric.clip_gradients(
            self._forward, self._optimiser, max_norm=_MAX_GRADIENT_NORM, error_if_nonfinite=False
        )
        self._optimiser.step()
        if self.recipe.negative_share:
            self._note_alarms(places, outputs, side, turns)
        return {name: loss.detach() for name, loss in losses.items()}

    def image_losses(self, places: Iterator[Place], side: int, rng: np.random.Generator) -> Iterator[Tensor]:
        """The detection loss of one crop at a time, for the Fisher information."""
        self.network.eval()
        for place in places:
            images, targets, text = self._inputs([place], side, np.zeros((1, 3), bool), rng)
            yield self.network.detection_loss(self.network(images, text, oracle=self.oracle), targets)

    @torch.no_grad()
    def update_average(self, step: int, *, now: bool = False) -> None:
        if now or step % _AVERAGE_EVERY == 0:
            weight = _AVERAGE_EVERY / max(self.recipe.averaging * step, _AVERAGE_EVERY)
            for mean, value in zip(self.average.state_dict().values(), self.network.state_dict().values(), strict=True):
                if mean.is_floating_point():
                    mean.lerp_(value, weight)

    def _inputs(
        self, places: list[Place], side: int, turns: np.ndarray, rng: np.random.Generator
    ) -> tuple[Tensor, Targets, Tensor | None]:
        batch = self.cropper.cut(places, side)
        pixels, means, targets, text = self.fabric.to_device((batch.images, batch.means, batch.targets, batch.text))
        pixels, boxes = turn(pixels, targets.boxes, turns)
        images = as_float(pixels).contiguous()  # Arithmetic on interleaved colours is several times slower.
        if self.recipe.recolour:
            images, means = recolour(images, means, rng)
        images = prepare(images, means, self.network, self.architecture)
        return images.contiguous(memory_format=torch.channels_last), targets._replace(boxes=boxes), text

    @torch.no_grad()
    def _note_alarms(self, places: list[Place], outputs: Outputs, side: int, turns: np.ndarray) -> None:
        boxes, scores = self.network.decode(outputs)
        scores, cells = scores.amax(2).topk(min(_ALARM_CANDIDATES, scores.shape[1]))
        points = boxes.gather(1, cells[..., None].expand(-1, -1, 4)).unflatten(2, (2, 2)).mean(2) / side
        self.cropper.note_alarms(places, turn_back(points.cpu().numpy(), turns), scores.cpu().numpy())
