"""The `train` verb."""

import logging
import time
from dataclasses import replace
from pathlib import Path

import torch

from pwd_data.errors import InputError, UsageError
from pwd_models.devices import choose_device, start_fabric
from pwd_models.network import build_network
from pwd_models.options import TrainOptions
from pwd_models.run import Run
from pwd_models.training import checkpoint
from pwd_models.training.checkpoint import State
from pwd_models.training.fitting import Training, fit
from pwd_models.training.material import read_material, read_vectors
from pwd_models.training.starting import check_unused, first_network, new_folder, plan_run

log = logging.getLogger(__name__)


def train(
    dataset: Path | str = "dataset",
    options: TrainOptions | None = None,
    run: Path | str | None = None,
    *,
    started: float | None = None,
) -> Training:
    """Train a detector into ``run`` (default: a new folder under ``runs/``).

    ``started`` is the ``time.monotonic()`` from which ``options.minutes`` counts, if that is earlier than now.
    """
    started, options = started or time.monotonic(), options or TrainOptions()
    device = choose_device(options.device)
    if run is not None:
        check_unused(Path(run))
    material = read_material(Path(dataset), options)
    vectors = read_vectors(material, options, required=False) if options.uses("text") else None
    planned = plan_run(options, material, vectors, gpu=device.type == "cuda")
    torch.manual_seed(options.seed)
    architecture, network, pretrained = first_network(planned.architecture, options, vectors)
    folder = new_folder(options.model) if run is None else Path(run)
    planned = replace(planned, folder=folder, architecture=architecture)
    planned.save()
    planned.remember_images(material.train)
    return fit(planned, start_fabric(device), network, material, vectors, State(pretrained), None, started)


def resume(
    run: Path | str | None = None,
    dataset: Path | str | None = None,
    *,
    started: float | None = None,
    **repeated: object,
) -> Training:
    """Go on with a run that was stopped (default: the newest), with its own options and what is left of its budget.

    Options may be ``repeated`` as they were. Only ``device`` may differ.
    """
    started, opened = started or time.monotonic(), Run.open(run)
    options = TrainOptions(**opened.training["options"])
    device = str(repeated.pop("device", options.device))
    if changed := [name for name, value in repeated.items() if value != getattr(options, name)]:
        flag = changed[0].replace("_", "-")
        raise UsageError(
            f'--resume cannot change --{flag}. To train further, start anew with --weights "{opened.folder}".'
        )
    if result := opened.training.get("result"):
        log.info("%s is finished already.", opened.folder)
        return Training(opened.folder, **result)
    material = read_material(Path(dataset or opened.training["dataset"]), options)
    if material.fingerprint != opened.training["fingerprint"]:
        remedy = f'Start a new run, with --weights "{opened.folder}" to keep what this one has learned.'
        raise InputError(material.root, "its images, labels or splits have changed since the run began", remedy)
    vectors = read_vectors(material, options, required=True) if opened.architecture.text_size else None
    fabric = start_fabric(choose_device(device))
    if (opened.folder / checkpoint.FILE).is_file():
        state, tensors = checkpoint.read(opened.folder)
        log.info("Resuming %s at %.0f%%.", opened.folder, 100 * state.done)
        return fit(opened, fabric, build_network(opened.architecture), material, vectors, state, tensors, started)
    torch.manual_seed(options.seed)
    settled = replace(options, backbone=opened.architecture.backbone)
    _, network, pretrained = first_network(opened.architecture, settled, vectors)
    return fit(opened, fabric, network, material, vectors, State(pretrained), None, started)
