"""Putting the parts of a run together, saying what they will do, and running them to the end."""

import logging
import math
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from pwd_data.errors import InputError
from pwd_data.expanding import plan_mosaics
from pwd_models.detector import Detector
from pwd_models.devices import describe_device
from pwd_models.network import build_network
from pwd_models.options import SCPA_SWITCHES, SPW_SWITCHES, TrainOptions
from pwd_models.run import Run
from pwd_models.training import checkpoint
from pwd_models.training.budget import Budget
from pwd_models.training.checkpoint import State
from pwd_models.training.compiling import compiling
from pwd_models.training.crops import Cropper
from pwd_models.training.history import draw_curves, write_log
from pwd_models.training.images import Images
from pwd_models.training.learner import Learner
from pwd_models.training.loop import Loop
from pwd_models.training.material import Material
from pwd_models.training.phases import schedule
from pwd_models.training.process import tuned_for
from pwd_models.training.recipe import Recipe
from pwd_models.training.team import Team
from pwd_models.training.validating import Validation, Validator

log = logging.getLogger(__name__)

_FEWEST_USEFUL_STEPS = 50


@dataclass(frozen=True)
class Training:
    """A finished run, with the scores of its best weights."""

    run: Path
    model: str
    minutes: float
    epochs: float
    steps: int
    split: str
    """What the scores are on: val, or train if val has no trees."""
    images: int
    """How many of its images were scored. A short budget scores a sample."""
    oracle_text: bool
    threshold: float
    map50: float
    map50_95: float
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Start:
    """All that the leader has read for a new or a stopped run."""

    run: Run
    options: TrainOptions
    material: Material
    vectors: dict[str, Tensor] | None
    state: State
    tensors: dict[str, Tensor]
    best: Validation | None = None


def fit(start: Start, team: Team, started: float) -> Training:
    """Train to the end."""
    run, options, device = start.run, start.options, team.device(start.options.device)
    try:
        if team.leads:
            run.remember_images(start.material.train)
        with tuned_for(device), compiling() if options.compile else nullcontext():
            loop = _assemble(start, team, device, started)
            _announce(start, loop.learner, loop.budget)
            loop.run()
        return team.share(_finish(run, loop) if team.leads else None)
    except OSError as error:
        remedy = f'Check the free disk space, then go on with: pwd-models train --resume --run "{run.folder}"'
        raise InputError(run.folder, f"the run cannot be written ({error})", remedy) from error


def _assemble(start: Start, team: Team, device: torch.device, started: float) -> Loop:
    run, options, material, vectors, state = start.run, start.options, start.material, start.vectors, start.state
    architecture, recipe = run.architecture, Recipe(**run.training["recipe"])
    composes = options.uses("ste") and not material.stored_mosaics
    mosaics = plan_mosaics(material.train, options.seed, recipe.mosaic_shrink) if composes else []
    images = Images(material.train + material.stored_mosaics, mosaics, architecture.scale)
    cropper = Cropper(images, recipe, run.imagery.tile_size * architecture.scale, vectors)
    parts = build_network(architecture), architecture, cropper, set(state.pretrained), team, device
    learner = Learner(*parts, oracle=run.oracle_text, compiles=options.compile)
    checkpoint.restore(learner, state, start.tensors)

    # Mosaics do not lengthen an epoch, so that equal epochs are equal work with and without STE.
    area = float(images.areas[: len(material.train)].sum())
    batches = math.ceil(recipe.epochs * area / (recipe.batch * recipe.crop**2)) if recipe.epochs else None
    seconds = 60 * recipe.minutes if recipe.minutes else None
    budget = Budget(batches, seconds, state.batches, state.done, started - state.seconds)
    detector, oracle = Detector(learner.average, architecture), vectors if run.oracle_text else None
    validator = Validator(run, detector, material.val, material.val_split, oracle, team, start.best)
    phases = schedule(architecture.family, paper=options.preset == "paper", ppam=options.uses("ppam"))
    stage_vectors = material.stage_vectors(vectors) if vectors else None
    return Loop(learner, validator, phases, budget, state, options.seed, area, stage_vectors)


def _finish(run: Run, loop: Loop) -> Training:
    state, best, split = loop.state, loop.validator.best, loop.validator.split
    assert best is not None
    draw_curves(run.folder, state.rows, split)
    write_log(run.folder, state.rows)
    result = Training(
        run=run.folder,
        model=run.model,
        minutes=round(loop.budget.spent / 60, 2),
        epochs=round(state.pixels / loop.epoch_pixels, 2),
        steps=state.step,
        split=split,
        images=state.val_images,
        oracle_text=run.oracle_text,
        threshold=best.threshold,
        **best.scores,
    )
    record = {name: value for name, value in asdict(result).items() if name != "run"}
    replace(best.applied(run), training=run.training | {"result": record}).save()
    (run.folder / checkpoint.FILE).unlink()
    if state.step < _FEWEST_USEFUL_STEPS:
        log.warning("The budget allowed only %d steps, too few for a useful model.", state.step)
    return result


def _announce(start: Start, learner: Learner, budget: Budget) -> None:
    architecture, train, recipe, processes = (
        learner.architecture,
        start.material.train,
        learner.recipe,
        learner.team.size,
    )
    switches = [name for name in SCPA_SWITCHES + SPW_SWITCHES if start.options.uses(name)]
    parts = ", ".join(name for name in switches if name != "text" or architecture.text_size) or "no added modules"
    log.info("Run:     %s", start.run.folder)
    log.info("Model:   %s on %s, with %s", start.run.model, architecture.backbone, parts)
    precision = str(learner.precision).removeprefix("torch.")
    log.info("Device:  %s, %s%s", describe_device(learner.device), precision, ", compiled" * learner.compiles)
    trees, mosaics = sum(len(sample.boxes) for sample in train), len(learner.cropper.images.samples) - len(train)
    added = f" and {mosaics} mosaics" if mosaics else ""
    log.info("Data:    %d images with %d boxes%s, resized by %.2f", len(train), trees, added, architecture.scale)
    shared = f" in each of {processes} processes" if processes > 1 else ""
    log.info("Batches: %d crops of %d px%s", recipe.batch, recipe.crop, shared)
    if budget.seconds:
        left = max(budget.seconds - budget.spent, 0) / 60
        log.info("Budget:  %g minutes in all; expect the end in %.1f minutes", recipe.minutes, left)
    else:
        log.info("Budget:  %g epochs, %d batches; the expected time follows", recipe.epochs, budget.batches)
