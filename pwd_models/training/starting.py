"""A new run: its folder, its settings and its first weights."""

import logging
from dataclasses import asdict, replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from torch import Tensor

from pwd_data.errors import InputError
from pwd_models.architecture import Architecture
from pwd_models.network import Network, build_network
from pwd_models.options import TrainOptions
from pwd_models.run import RUNS, Run
from pwd_models.scpa_net.network import ScpaNet
from pwd_models.scpa_net.sentences import PROMPT
from pwd_models.training.material import Material
from pwd_models.training.recipe import choose
from pwd_models.training.survey import class_stages, describe_imagery
from pwd_models.weights import default_weights, start_from

log = logging.getLogger(__name__)


def check_unused(folder: Path) -> None:
    if folder.is_file() or (folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir())):
        raise InputError(folder, "this is already in use", "Name a new folder with --run, or go on with --resume.")


def new_folder(name: str) -> Path:
    """Make ``runs/<name>-1``, or the next number that is free."""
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


def first_network(
    architecture: Architecture, weights: str | None, vectors: dict[str, Tensor] | None
) -> tuple[Network, list[str]]:
    """The network, and the names of its pretrained parameters. Weights that were asked for by name must load."""
    network = build_network(architecture)
    pretrained: list[str] = []
    if weights != "none":
        try:
            pretrained = start_from(network, weights or default_weights(architecture.backbone))
        except InputError as error:
            if weights:
                raise
            message = "%s: %s. Starting from random weights, which need longer; --weights takes a file."
            log.warning(message, error.path, error.cause)
    if vectors and isinstance(network, ScpaNet) and network.text is not None:
        network.text.prompt.copy_(vectors[PROMPT])
    return network, pretrained
