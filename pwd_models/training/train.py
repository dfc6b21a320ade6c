"""The `train` verb."""

import logging
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from pwd_data.errors import InputError, UsageError
from pwd_models.options import MACHINE_OPTIONS, TrainOptions
from pwd_models.run import Run, locked
from pwd_models.training import checkpoint
from pwd_models.training.fitting import Start, Training, fit
from pwd_models.training.material import read_material, read_vectors
from pwd_models.training.starting import check_unused, first_weights, new_folder, plan_run
from pwd_models.training.team import Team
from pwd_models.training.validating import read_best

log = logging.getLogger(__name__)


def train(
    dataset: Path | str = "dataset",
    options: TrainOptions | None = None,
    run: Path | str | None = None,
    *,
    started: float | None = None,
) -> Training:
    """Train a detector into `run` (default: a new folder under `runs/`).

    `started` is the `time.monotonic()` from which `options.minutes` counts, if that is earlier than now.
    Under `torchrun` every process makes this call, and all get the result.
    """
    started, options, team = started or time.monotonic(), options or TrainOptions(), Team.launched()
    gpu = team.device(options.device).type == "cuda"
    with team.joined(), ExitStack() as held:
        start: Start = team.share(_begin(Path(dataset), options, run, held, gpu=gpu) if team.leads else None)
        return fit(start, team, started)


def resume(
    dataset: Path | str | None = None,
    run: Path | str | None = None,
    *,
    started: float | None = None,
    **repeated: object,
) -> Training:
    """Go on with a run that was stopped (default: the newest), with its own options and what is left of its budget.

    `dataset` is needed only if it has moved.
    Options may be `repeated` as they were. Only `device`, `compile` and the number of processes may differ.
    """
    started, team = started or time.monotonic(), Team.launched()
    with team.joined(), ExitStack() as held:
        start: Start | Training = team.share(_reopen(run, dataset, repeated, held) if team.leads else None)
        return fit(start, team, started) if isinstance(start, Start) else start


def _begin(dataset: Path, options: TrainOptions, run: Path | str | None, held: ExitStack, *, gpu: bool) -> Start:
    if run is not None:
        check_unused(Path(run))
    material = read_material(dataset, options)
    vectors = read_vectors(material, options, required=False) if options.uses("text") else None
    planned = plan_run(options, material, vectors, gpu=gpu)
    architecture, state, tensors = first_weights(planned.architecture, options, vectors)
    folder = new_folder(options.model) if run is None else Path(run)
    held.enter_context(locked(folder))
    check_unused(folder)  # Another training may have taken it meanwhile.
    planned = replace(planned, folder=folder, architecture=architecture)
    planned.save()
    return Start(planned, options, material, vectors, state, tensors)


def _reopen(
    folder: Path | str | None, dataset: Path | str | None, repeated: dict[str, object], held: ExitStack
) -> Start | Training:
    folder = Run.open(folder).folder
    held.enter_context(locked(folder))
    run = Run.open(folder)  # as it is now that nobody else can change it
    stored = TrainOptions(**run.training["options"])
    for name, value in repeated.items():
        if name not in MACHINE_OPTIONS and value != getattr(stored, name):
            flag = name.replace("_", "-")
            raise UsageError(
                f'--resume cannot change --{flag}. To train further, start anew with --weights "{folder}".'
            )
    options = replace(stored, **repeated)  # type: ignore[arg-type]
    if result := run.training.get("result"):
        (folder / checkpoint.FILE).unlink(missing_ok=True)
        log.info("%s is finished already.", folder)
        return Training(folder, **result)
    material = read_material(Path(dataset or run.training["dataset"]), options)
    if material.fingerprint != run.training["fingerprint"]:
        remedy = f'Start a new run, with --weights "{folder}" to keep what this one has learned.'
        raise InputError(material.root, "its images, labels or splits have changed since the run began", remedy)
    vectors = read_vectors(material, options, required=True) if run.architecture.text_size else None
    if (folder / checkpoint.FILE).is_file():
        state, tensors = checkpoint.read(folder)
        log.info("Resuming %s at %.0f%%.", folder, 100 * state.done)
    else:
        settled = replace(options, backbone=run.architecture.backbone)
        _, state, tensors = first_weights(run.architecture, settled, vectors)
    return Start(run, options, material, vectors, state, tensors, read_best(run))
