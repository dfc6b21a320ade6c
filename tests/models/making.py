"""Small datasets, a small text encoder and quick options, made with no network and no GIS library."""

import csv
import string
from dataclasses import replace
from pathlib import Path

import numpy as np

from pwd_data.converting import convert
from pwd_data.dataset import Sample
from pwd_data.sampling import paint_forest, write_photo
from pwd_models.options import TrainOptions
from pwd_models.training.learner import Learner

QUICK = TrainOptions(backbone="test_resnet", weights="none", text=False, epochs=1, crop=64, batch=4, device="cpu")


def add_forests(root, counts, size=160, crowns=2, seed=0, **options):
    """Add ``counts[split]`` painted photos to the dataset at ``root``."""
    source = root.parent / f"{root.name}-photos-{seed}"
    for split, count in counts.items():
        for _ in range(count):
            seed += 1
            write_photo(source / split / f"{seed}.jpg", paint_forest(size, size, seed, crowns))
    convert(source, root, **options)
    return root


def make_encoder(folder):
    """A BERT with one narrow layer, which spells words out."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
    tokens += [f"##{letter}" for letter in string.ascii_lowercase]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "vocab.txt").write_text("\n".join(tokens))
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(tokens), hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16
    )
    BertModel(config).save_pretrained(folder)
    BertTokenizer.from_pretrained(folder).save_pretrained(folder)
    return str(folder)


def sample_with(boxes, classes=None, **fields):
    """A sample that is never read from disk, unless it is given a ``path``."""
    boxes = np.array(boxes, float).reshape(-1, 4)
    blank = Sample(**dict.fromkeys(Sample.__dataclass_fields__))
    defaults = {"path": Path("none.jpg"), "width": 640, "height": 640, "ground": "one", "platform": "uav"}
    defaults |= {"stages": (None,) * len(boxes), "confusers": np.zeros((0, 4)), "is_mosaic": False}
    classes = np.array([0] * len(boxes) if classes is None else classes, np.int64)
    return replace(blank, boxes=boxes, classes=classes, **defaults | fields)


def log_rows(run):
    with (run / "log.csv").open() as file:
        return [{name: value for name, value in row.items() if name != "seconds"} for row in csv.DictReader(file)]


def weights(run):
    return [(run / f"{name}.safetensors").read_bytes() for name in ("best", "last")]


class Killed(BaseException):
    pass


def kill_at(monkeypatch, step):
    """Make training die after this many more steps."""
    real, steps = Learner.step, iter(range(10**6))

    def dying(*arguments, **options):
        if next(steps) == step:
            raise Killed
        return real(*arguments, **options)

    monkeypatch.setattr(Learner, "step", dying)
