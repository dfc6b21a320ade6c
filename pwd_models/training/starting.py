"""A new run: its folder, its settings and its first weights."""

import logging
from dataclasses import asdict, replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import torch
from torch import Tensor

from pwd_data.errors import InputError
from pwd_models.architecture import Architecture
from pwd_models.network import build_network
from pwd_models.options import TrainOptions
from pwd_models.run import RUNS, Run
from pwd_models.scpa_net.network import ScpaNet
from pwd_models.scpa_net.sentences import PROMPT
from pwd_models.training import checkpoint
from pwd_models.training.material import Material
from pwd_models.training.recipe import choose
from pwd_models.training.survey import class_stages, describe_imagery
from pwd_models.weights import default_weights, start_from

log = logging.getLogger(__name__)

_SPARE_BACKBONE = "resnet18.a1_in1k"  # Common enough to be in a cache or a mirror that lacks the default.


def check_unused(folder: Path) -> None:
    if folder.is_file() or (folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir())):
        raise InputError(folder, "it is already in use", "Name a new folder with --run, or go on with --resume.")


def new_folder(name: str) -> Path:
    """Make `runs/<name>-1`, or the next number that is free."""
    RUNS.mkdir(exist_ok=True)
    for number in count(1):
        try:
            (folder := RUNS / f"{name}-{number}").mkdir()
            break
        except FileExistsError:
            continue
    return folder


def plan_run(options: TrainOptions, material: Material, vectors: dict[str, Tensor] | None, *, gpu: bool) -> Run:
    """The run's settings. Its folder is named later, once nothing can refuse the run any more."""
    imagery, classes = describe_imagery(material.train, material.scenes), len(material.class_names)
    architecture, recipe = choose(options, material.train, imagery, classes, gpu=gpu)
    return Run(
        folder=RUNS,
        model=options.model,
        architecture=replace(architecture, text_size=len(vectors[PROMPT]) if vectors else 0),
        class_names=material.class_names,
        class_stages=class_stages(material.train, classes),
        imagery=imagery,
        oracle_text=options.oracle_text,
        training={
            "started": datetime.now(UTC).isoformat(),
            "dataset": str(material.root),
            "fingerprint": material.fingerprint,
            "options": asdict(options),
            "recipe": asdict(recipe),
        },
    )


def first_weights(
    architecture: Architecture, options: TrainOptions, vectors: dict[str, Tensor] | None
) -> tuple[Architecture, checkpoint.State, dict[str, Tensor]]:
    """The best start that can be had, as a checkpoint."""
    torch.manual_seed(options.seed)
    chosen_for_user = options.backbone is None and options.weights is None and options.preset == "default"
    spares = [_SPARE_BACKBONE] if chosen_for_user and options.model != "yolov10" else []
    backbones = [] if options.weights == "none" else dict.fromkeys([architecture.backbone, *spares])
    for backbone in backbones:
        network = build_network(candidate := replace(architecture, backbone=backbone))
        try:
            pretrained = start_from(network, options.weights or default_weights(backbone))
            architecture = candidate
            break
        except InputError as error:
            if options.weights:  # What was asked for by name must load.
                raise
            log.warning("%s: %s.", error.path, error.cause)
    else:
        if backbones:
            log.warning("Starting from random weights, which need longer; --weights takes a file.")
        network, pretrained = build_network(architecture), []
    if vectors and isinstance(network, ScpaNet) and network.text is not None:
        network.text.prompt.copy_(vectors[PROMPT])
    return architecture, *checkpoint.first(network, pretrained)
