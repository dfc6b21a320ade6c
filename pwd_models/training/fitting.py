"""Putting the parts of a run together, saying what they will do, and running them to the end."""

import logging
import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch
from filelock import FileLock, Timeout
from lightning_fabric import Fabric
from torch import Tensor

from pwd_data.errors import InputError
from pwd_data.expanding import plan_mosaics
from pwd_models.detector import Detector
from pwd_models.devices import choose_precision, describe_device
from pwd_models.network import Network
from pwd_models.options import SCPA_SWITCHES, SPW_SWITCHES, TrainOptions
from pwd_models.run import Run
from pwd_models.training import checkpoint
from pwd_models.training.budget import Budget
from pwd_models.training.checkpoint import State
from pwd_models.training.crops import Cropper
from pwd_models.training.history import SCORES
from pwd_models.training.images import Images
from pwd_models.training.learner import Learner
from pwd_models.training.loop import Loop
from pwd_models.training.material import Material
from pwd_models.training.phases import schedule
from pwd_models.training.recipe import Recipe
from pwd_models.training.validating import Validator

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


def fit(
    run: Run,
    fabric: Fabric,
    network: Network,
    material: Material,
    vectors: dict[str, Tensor] | None,
    state: State,
    saved: dict[str, Tensor] | None,
    started: float,
) -> Training:
    """Train from ``state`` to the end. ``saved`` holds a checkpoint's tensors, if there is one to go on from."""
    options, recipe = TrainOptions(**run.training["options"]), Recipe(**run.training["recipe"])
    architecture = run.architecture
    composes = options.uses("ste") and not material.stored_mosaics
    mosaics = plan_mosaics(material.train, options.seed, recipe.mosaic_shrink) if composes else []
    images = Images(material.train + material.stored_mosaics, mosaics, architecture.scale)
    cropper = Cropper(images, recipe, run.imagery.tile_size * architecture.scale, vectors)
    learner = Learner(fabric, network, architecture, recipe, cropper, set(state.pretrained), oracle=run.oracle_text)
    if saved is not None:
        checkpoint.restore(learner, state, saved)

    # Mosaics do not lengthen an epoch, so that equal epochs are equal work with and without STE.
    area = float(images.areas[: len(material.train)].sum())
    steps = math.ceil(recipe.epochs * area / (recipe.batch * recipe.crop**2)) if recipe.epochs else None
    seconds = 60 * recipe.minutes if recipe.minutes else None
    budget = Budget(steps, seconds, state.step, state.done, started - state.seconds)
    _announce(run, options, recipe, fabric.device, material, len(images.samples) - len(material.train), budget)

    oracle = vectors if run.oracle_text else None
    validator = Validator(run, Detector(learner.average, architecture), material.val, material.val_split, oracle)
    phases = schedule(architecture.family, paper=options.preset == "paper", ppam=options.uses("ppam"))
    stage_vectors = material.stage_vectors(vectors) if vectors else None
    try:
        # Gradients that fade towards zero reach numbers that some CPUs work on a hundred times more slowly.
        torch.set_flush_denormal(True)
        with FileLock(run.folder / ".lock", timeout=0):
            Loop(learner, validator, phases, budget, state, options.seed, area, stage_vectors).run()
    except Timeout as error:
        raise InputError(run.folder, "another command is training this run", "Wait for it, or stop it.") from error
    finally:
        torch.set_flush_denormal(False)

    assert state.best is not None
    result = Training(
        run=run.folder,
        model=run.model,
        minutes=round(budget.spent / 60, 2),
        epochs=round(state.pixels / area, 2),
        steps=state.step,
        split=material.val_split,
        images=state.val_images,
        oracle_text=run.oracle_text,
        threshold=validator.run.threshold,
        **{name: state.best[name] for name in SCORES},
    )
    record = {name: value for name, value in asdict(result).items() if name != "run"}
    replace(validator.run, training=run.training | {"result": record}).save()
    (run.folder / checkpoint.FILE).unlink()
    if state.step < _FEWEST_USEFUL_STEPS:
        log.warning("The budget allowed only %d steps, too few for a useful model.", state.step)
    return result


def _announce(
    run: Run,
    options: TrainOptions,
    recipe: Recipe,
    device: torch.device,
    material: Material,
    mosaics: int,
    budget: Budget,
) -> None:
    architecture = run.architecture
    switches = [name for name in SCPA_SWITCHES + SPW_SWITCHES if options.uses(name)]
    parts = ", ".join(name for name in switches if name != "text" or architecture.text_size) or "no added modules"
    log.info("Run:     %s", run.folder)
    log.info("Model:   %s on %s, with %s", run.model, architecture.backbone, parts)
    log.info("Device:  %s, %s", describe_device(device), choose_precision(device))
    trees = sum(len(sample.boxes) for sample in material.train)
    added = f" and {mosaics} mosaics" if mosaics else ""
    log.info(
        "Data:    %d images with %d boxes%s, resized by %.2f", len(material.train), trees, added, architecture.scale
    )
    log.info("Batches: %d crops of %d px", recipe.batch, recipe.crop)
    if budget.seconds:
        left = max(budget.seconds - budget.spent, 0) / 60
        log.info("Budget:  %g minutes in all; expect the end in %.1f minutes", recipe.minutes, left)
    else:
        log.info("Budget:  %g epochs, %d steps; the expected time follows", recipe.epochs, budget.steps)
