"""Reading what a run learns from and is scored on."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from pwd_data.dataset import Dataset, Sample, SceneRecord
from pwd_data.errors import InputError, UsageError
from pwd_data.stages import STAGES
from pwd_models.options import DEFAULT_TEXT_ENCODER, TrainOptions
from pwd_models.scpa_net.sentences import mean_vector, sentence_vectors

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Material:
    root: Path
    class_names: list[str]
    scenes: list[SceneRecord]
    train: list[Sample]
    stored_mosaics: list[Sample]
    val: list[Sample]
    val_split: str
    """`train` when val has no tree to score on."""

    @property
    def fingerprint(self) -> str:
        """Changes when the images, boxes or classes that a run depends on do."""
        digest = hashlib.sha256(repr(self.class_names).encode())
        for sample in (*self.train, *self.stored_mosaics, *self.val):
            digest.update(f"{sample.split} {sample.file}".encode() + sample.boxes.tobytes() + sample.classes.tobytes())
        return digest.hexdigest()

    def stage_vectors(self, vectors: dict[str, Tensor]) -> Tensor | None:
        """The mean text vector of each stage, if there are two or more."""
        pairs = {pair for sample in self.train for pair in zip(sample.stages, sample.texts, strict=True)}
        texts = [sorted(text for own, text in pairs if own == stage and text) for stage in STAGES]
        means = [mean_vector(described, vectors) for described in texts if described]
        return torch.stack(means) if len(means) > 1 else None


def read_material(root: Path, options: TrainOptions) -> Material:
    """Also writes the descriptions, if they are needed and there are none."""
    with Dataset.open(root) as dataset:
        dataset.warn_if_unfinished()
        root, names, scenes = dataset.root, dataset.class_names(), dataset.scenes()
        train, val = dataset.samples("train"), dataset.samples("val")
    if not any(len(sample.boxes) for sample in train if not sample.is_mosaic):
        remedy = "Add labels with `pwd-data tile` or `convert`; `pwd-data stats` shows what is there."
        raise InputError(root, "the train split has no labelled tree", remedy)
    texts = [text for sample in train + val for text in sample.texts]
    if options.uses("text") and any(texts) and not all(texts):
        # Writing them here would replace the others too, which may come from the user's own templates.
        log.warning(
            "%d crowns have no description and add no text; `pwd-data build-text` writes them.", texts.count(None)
        )
    elif options.uses("text") and not any(texts):
        from pwd_data.describing import build_text

        log.info("The crowns have no descriptions yet; writing them as `pwd-data build-text` does.")
        build_text(root)
        with Dataset.open(root) as dataset:
            train, val = dataset.samples("train"), dataset.samples("val")

    mosaics = [sample for sample in train if sample.is_mosaic and options.ste is not False]
    train = [sample for sample in train if not sample.is_mosaic]
    if options.select_platform:
        platforms = sorted({sample.platform for sample in val if len(sample.boxes)})
        if options.select_platform not in platforms:
            known = ", ".join(platforms) or "none"
            raise UsageError(f"val has no trees from {options.select_platform!r}. Its platforms: {known}.")
        val = [sample for sample in val if sample.platform == options.select_platform]
    if any(len(sample.boxes) for sample in val):
        return Material(root, names, scenes, train, mosaics, val, "val")
    log.warning("val has no labelled tree, so scores and threshold come from train and are too hopeful.")
    return Material(root, names, scenes, train, mosaics, train, "train")


def read_vectors(material: Material, options: TrainOptions, *, required: bool) -> dict[str, Tensor] | None:
    """The vector of every description. None if the default encoder cannot be had and nobody insisted on text."""
    samples = material.train + material.stored_mosaics + (material.val if options.oracle_text else [])
    texts = (text for sample in samples for text in sample.texts)
    try:
        return sentence_vectors(texts, options.text_encoder, material.root)
    except InputError as error:
        if required or options.text or options.oracle_text or options.text_encoder != DEFAULT_TEXT_ENCODER:
            raise
        log.warning("%s: %s. Going on without the text branch; --text-encoder takes a folder.", error.path, error.cause)
        return None
