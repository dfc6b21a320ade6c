"""The `evaluate` verb."""

import json
import logging
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from pwd_data.dataset import Dataset, Sample
from pwd_data.errors import InputError, UsageError
from pwd_data.files import write_atomically
from pwd_data.stages import name_key
from pwd_data.staging import stage
from pwd_models.devices import choose_device
from pwd_models.evaluation.detecting import detect_samples
from pwd_models.evaluation.pictures import draw_curves, draw_mistakes
from pwd_models.evaluation.scores import Comparison, EmptyTiles, Scores
from pwd_models.run import Run, locked
from pwd_models.scpa_net.sentences import sentence_vectors

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation(Scores):
    """The scores of a whole split, and of its parts."""

    run: Path
    split: str
    images: int
    threshold: float
    threshold_rule: str
    oracle_text: bool
    """If true the model was told about the labels, so these scores cannot be had on a new scene."""
    map50_interval: tuple[float, float] | None
    """95%, by bootstrap over scenes."""
    scenes: int
    by_class: dict[str, Scores]
    by_stage: dict[str, Scores]
    estimated_stages: int
    """How many of the boxes have a stage that was estimated from their pixels."""
    by_size: dict[str, Scores]
    by_platform: dict[str, Scores]
    empty_tiles: EmptyTiles
    folder: Path
    """Holds these scores, the curves and the pictures of mistakes."""


def evaluate(
    dataset: Path | str = "dataset",
    run: Path | str | None = None,
    split: str = "val",
    *,
    recall: float | None = None,
    best_f1: bool = False,
    oracle_text: bool = False,
    device: str = "auto",
) -> Evaluation:
    """Score a run (default: the newest) on a split, at the run's threshold.

    With `recall` or `best_f1` the threshold is first chosen again on val, and stored in the run.
    """
    if recall is not None and (best_f1 or not 0 < recall <= 1):
        raise UsageError("Give either --best-f1, or --recall as a share above 0 and up to 1, such as 0.9.")
    folder, chooses = Run.open(run).folder, recall is not None or best_f1
    with locked(folder) if chooses else nullcontext():
        opened = Run.open(folder)
        if oracle_text and not opened.oracle_text:
            raise UsageError("--oracle-text needs a run that was trained with --oracle-text.")
        comparison = _compare(opened, Path(dataset), split, oracle_text, device)
        if chooses:
            on_val = comparison if split == "val" else _compare(opened, Path(dataset), "val", oracle_text, device)
            if (chosen := on_val.choose_threshold(recall)) is None:
                raise InputError(folder, "the model finds no tree in val", "Label more trees, or train for longer.")
            opened = replace(opened, threshold=chosen[0], threshold_rule=f"{chosen[1]} on val")
            opened.save()

    threshold, samples = opened.threshold, comparison.samples
    result = Evaluation(
        **asdict(comparison.overall(threshold)),
        run=opened.folder,
        split=split,
        images=len(samples),
        threshold=threshold,
        threshold_rule=opened.threshold_rule,
        oracle_text=oracle_text,
        map50_interval=comparison.interval(),
        scenes=len({sample.ground for sample in samples}),
        by_class=comparison.by_class(threshold),
        by_stage=comparison.by_stage(threshold),
        estimated_stages=sum(sum(sample.estimated) for sample in samples),
        by_size=comparison.by_size(threshold),
        by_platform=comparison.by_platform(threshold),
        empty_tiles=comparison.empty_tiles(threshold),
        folder=opened.folder / "evaluation" / (f"{split}-oracle-text" if oracle_text else split),
    )
    with stage([scores := result.folder / "scores.json"]):
        write_atomically(scores, json.dumps(asdict(result), indent=2, default=str))
        draw_curves(comparison, threshold, result.folder / "pr_curves.png")
        draw_mistakes(comparison, threshold, result.folder)
    return result


def _compare(run: Run, root: Path, split: str, oracle_text: bool, device: str) -> Comparison:
    with Dataset.open(root) as dataset:
        samples = [sample for sample in dataset.samples(split) if not sample.is_mosaic]
        if not samples:
            remedy = "Add labelled scenes, change the shares with `pwd-data split`, or choose another --split."
            raise InputError(root, f"the {split} split has no labelled images", remedy)
        samples, class_names = _in_run_classes(samples, dataset.class_names(), run)
    if split != "train" and (seen := run.trained_on(samples)):
        log.warning("This run was trained on %d of these %d images, so the scores are too high.", seen, len(samples))
    vectors = None
    if oracle_text:
        texts = [text for sample in samples for text in sample.texts]
        if not all(texts):
            raise InputError(root, "some crowns have no description", "Run `pwd-data build-text`.")
        vectors = sentence_vectors(texts, run.training["options"]["text_encoder"], root)
    detector = run.load_detector(str(choose_device(device)))
    return Comparison(samples, detect_samples(detector, samples, run.imagery, vectors), class_names)


def _in_run_classes(samples: list[Sample], names: list[str], run: Run) -> tuple[list[Sample], list[str]]:
    """Number the labels' classes as the run does, by name: the dataset may have changed, or be another one."""
    known = [name_key(name) for name in run.class_names]
    unknown = [name for name in names if name_key(name) not in known]
    if names and unknown == names:
        cause = f"the run finds {', '.join(run.class_names)}, but the dataset's classes are {', '.join(names)}"
        raise InputError(run.folder, cause, "Give them the same names with `pwd-data classes --rename A=B`.")
    if unknown:
        log.warning("The run does not know %s; those trees count as missed.", ", ".join(unknown))
    keys = known + [name_key(name) for name in unknown]
    ids = np.array([keys.index(name_key(name)) for name in names], np.int64)
    return [replace(sample, classes=ids[sample.classes]) for sample in samples], run.class_names + unknown
