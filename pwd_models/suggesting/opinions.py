"""A second opinion: the existing labels that a model finds most likely to be missing or wrong."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pwd_data import boxes
from pwd_data.annotation.offering import Proposal, offer, withdraw_offers
from pwd_data.dataset import Dataset, Sample
from pwd_data.errors import UsageError
from pwd_data.labels import Box
from pwd_data.progress import track
from pwd_data.stages import name_key
from pwd_models.suggesting.adviser import Adviser
from pwd_models.suppression import Detections

_SAME_TREE_IOU = 0.3
_COVERED = 0.5  # a find that lies this much inside a label is a part of that crown
_EDGE_PIXELS = 2
_CUT_WEIGHT = 0.6  # people often leave out a crown that the edge cuts


@dataclass(frozen=True)
class Doubt:
    image: str  # relative to images/
    kind: str  # missing, unsupported or other class
    box: Box  # in the image's pixels
    class_name: str  # the model's for a missing tree or another class, else the label's
    weight: float  # on the scale of the model's scores


@dataclass(frozen=True)
class SecondOpinion:
    doubts: list[Doubt]  # the strongest first


def second_opinion(
    dataset: Path | str = "dataset", run: Path | str | None = None, *, count: int = 50, device: str = "auto"
) -> SecondOpinion:
    """The `count` strongest doubts about train's labels. Their tiles are queued for `pwd-data annotate`.

    Val and test are left alone: corrected only where the model disagrees, they would drift towards it.
    """
    if count < 1:
        raise UsageError(f"--count must be 1 or more, not {count}.")
    adviser = Adviser(run, device)
    with Dataset.edit(dataset) as store:
        class_names = store.class_names()
        samples = [sample for sample in store.samples("train") if not sample.is_mosaic]
        raised = [
            (sample, *doubt)
            for sample in track(samples, "Checking labels", len(samples))
            for doubt in _doubts(sample, adviser.detect(sample), adviser, class_names)
        ]
        raised.sort(key=lambda each: -each[1].weight)
        listed, by_image = [], defaultdict(list)
        places: dict[int, list[np.ndarray]] = defaultdict(list)
        for sample, doubt, proposal in raised:
            place = np.multiply(doubt.box, sample.window[2] / sample.width) + np.tile(sample.window[:2], 2)
            # Overlapping tiles raise the same doubt.
            if not (boxes.iou(place[None], boxes.as_boxes(places[sample.scene_id])) >= _SAME_TREE_IOU).any():
                places[sample.scene_id].append(place)
                by_image[sample.id].append(proposal)
                listed.append(doubt)
            if len(listed) == count:
                break
        withdraw_offers(store, checked=True)
        offer(store, [(sample, by_image[sample.id]) for sample in samples if sample.id in by_image])
    return SecondOpinion(listed)


def _doubts(sample: Sample, found: Detections, adviser: Adviser, names: list[str]) -> Iterator[tuple[Doubt, Proposal]]:
    threshold = adviser.run.threshold
    known = np.vstack([sample.boxes, sample.confusers])
    overlap = boxes.iou(found.boxes, known)
    inside = boxes.shared_areas(found.boxes, known) / boxes.areas(found.boxes)[:, None]
    is_new = ((overlap < _SAME_TREE_IOU) & (inside < _COVERED)).all(axis=1) & (found.scores >= threshold / 2)
    is_cut = (abs(found.boxes - (0, 0, sample.width, sample.height)) < _EDGE_PIXELS).any(axis=1)
    # A person overlooks a tree here and there. Many new finds on one tile are more often soil or autumn leaves.
    is_sure = found.scores > threshold
    agreed = 1 + (overlap[is_sure, : len(sample.boxes)] >= _SAME_TREE_IOU).any(axis=0).sum()
    trust = np.sqrt(agreed / (agreed + max((is_sure & is_new).sum() - 1, 0)))
    weights = found.scores * trust * np.where(is_cut, _CUT_WEIGHT, 1)
    for index in np.flatnonzero(is_new).tolist():
        proposal = adviser.pre_label(found, index)
        yield Doubt(sample.file, "missing", proposal.box, str(proposal.name), float(weights[index])), proposal
    keys = list(map(name_key, adviser.run.class_names))
    for box, class_id, near in zip(sample.boxes.tolist(), sample.classes, overlap.T >= _SAME_TREE_IOU, strict=False):
        scores, name = found.class_scores[near].max(axis=0, initial=0), names[class_id]
        if name_key(name) not in keys:
            continue  # the run knows nothing of this class
        if scores.max() < threshold / 4:
            doubt = Doubt(sample.file, "unsupported", tuple(box), name, float(threshold / 2 - 2 * scores.max()))
            yield doubt, Proposal(None, doubt.box, "the model sees no such tree here")
        elif (lead := float(scores.max() - scores[keys.index(name_key(name))])) > threshold / 2:
            doubt = Doubt(sample.file, "other class", tuple(box), adviser.run.class_names[scores.argmax()], lead)
            yield doubt, Proposal(None, doubt.box, "the model takes this for another class")
