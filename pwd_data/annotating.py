"""Opening the next tiles in labelme, and taking the result in."""

import json
import logging
import os
import shutil
import subprocess
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from pwd_data import counting
from pwd_data.annotation.choosing import POOL, choose_tiles, discolouration, in_turns
from pwd_data.annotation.desk import DESK, clear_desk, lay_out
from pwd_data.annotation.drawings import answer, apply_drawings
from pwd_data.annotation.offering import CHECKED_FLAG, queued
from pwd_data.annotation.taking import Taken, take_in
from pwd_data.counting import Stats
from pwd_data.dataset import Dataset, Sample
from pwd_data.errors import InputError, MissingExtraError, PwdError, UsageError, log_problems
from pwd_data.formats import LabelOptions
from pwd_data.stages import REJECTED, STAGES

_STARTING_LABELS = ("sicktree", "notree")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AnnotateResult:
    opened: int
    saved: int
    waiting: int  # tiles that `suggest` queued and that are still to be checked
    problems: list[InputError]
    stats: Stats


def annotate(dataset: Path | str = "dataset", *, count: int = 50) -> AnnotateResult:
    """Open the next tiles in labelme, wait until it is closed, and take in each tile that was saved.

    The tiles are those that `pwd-models suggest` queued, or else the unchecked ones that look most discoloured.

    Args:
        dataset: The dataset folder.
        count: The most tiles to open at once.
    """
    if count < 1:
        raise UsageError(f"--count must be 1 or more, not {count}.")
    root, taken = Path(dataset).resolve(), Taken()
    with Dataset.open(root):  # a missing dataset comes before a missing labelme
        program = _labelme()
    try:
        with FileLock(root / f".{DESK}.lock", timeout=0):
            with Dataset.edit(root) as store:
                if earlier := _take_desk(store, taken):
                    log.info("Taken in from the last time that labelme was open: %d saved tiles.", earlier)
                samples = _next_tiles(store, count)
                desk, labels = lay_out(store, samples), _labels(store)
            taken = Taken()
            if samples:
                _run(program, desk, labels, samples, taken)
            with Dataset.edit(root) as store:
                saved = _take_desk(store, taken)
                log_problems(taken.problems)
                return AnnotateResult(len(samples), saved, len(queued(store)), taken.problems, counting.count(store))
    except Timeout:
        raise PwdError(f"labelme is already open on {root}. Close it first.") from None


def _labelme() -> str:
    # This environment's own comes first: it is not on the PATH unless the environment was activated.
    program = shutil.which("labelme", path=sysconfig.get_path("scripts")) or shutil.which("labelme")
    if program is None:
        raise MissingExtraError("annotate", "labelme")
    return program


def _take_desk(store: Dataset, taken: Taken) -> int:
    saved = {image.relative_to(store.root / "images").as_posix() for image in clear_desk(store.root)}
    take_in(store, [store.root / "images"], LabelOptions(), taken)
    # Saving a tile as it was before still answers what a model proposed for it.
    rows = store.db.execute(
        "SELECT i.id, i.file, scene_id FROM queue JOIN drawings USING (image_id) JOIN images i ON i.id = image_id"
    )
    unchanged = [(image_id, scene_id) for image_id, file, scene_id in rows if file in saved]
    for image_id, _ in unchanged:
        answer(store.db, image_id)
    for scene_id in {scene_id for _, scene_id in unchanged}:
        apply_drawings(store, scene_id)
    return len(saved)


def _next_tiles(store: Dataset, tiles: int) -> list[Sample]:
    waiting = queued(store)
    if samples := [sample for sample in store.all_samples() if sample.id in waiting]:
        return in_turns(samples)[:tiles]
    choice = choose_tiles(store, tiles, discolouration, POOL, seed=0)
    return in_turns(choice.train + choice.held_out)


def _labels(store: Dataset) -> list[str]:
    background = [
        label for (label,) in store.db.execute("SELECT label FROM names WHERE background AND key != ?", (REJECTED,))
    ]
    return [*(store.class_names() or _STARTING_LABELS[:1]), *(background or _STARTING_LABELS[1:])]


def _run(program: str, desk: Path, labels: Sequence[str], samples: Sequence[Sample], taken: Taken) -> None:
    log.info(
        "Tiles to check in labelme: %d new, and %d to review. Box every diseased crown and delete wrong boxes; if a "
        'tile is right as it is, tick "%s". A tile counts once it is saved. Close labelme when you have done.',
        sum(not sample.checked for sample in samples),
        sum(sample.checked for sample in samples),
        CHECKED_FLAG,
    )
    settings = {"labels": list(labels), "flags": [CHECKED_FLAG], "label_flags": {".*": list(STAGES)}, "auto_save": True}
    # JSON is YAML, and keeps any label as text.
    command = [program, str(desk), "--config", json.dumps(settings, ensure_ascii=False)]
    # Without a name for its X11 windows, PyQt5 5.15.13 crashes in QCoreApplication::arguments when a dialog opens.
    environment = {"RESOURCE_NAME": "labelme", **os.environ}
    ended = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")
    if ended.returncode:
        said = " ".join(ended.stderr.strip().splitlines()[-6:])[-600:]
        remedy = "What it saved was taken in. Start labelme by itself to see whether it runs here."
        taken.problems.append(InputError(program, f"it ended with code {ended.returncode} ({said})", remedy))
