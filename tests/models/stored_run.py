"""How `tests/stored/run-1` was made: `python tests/models/stored_run.py FOLDER`.

Never make it again. It stands for the runs that users have, and a new format gets an example of its own.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

SIDE, RADIUS = 128, 10
COLOURS = {"early": (190, 180, 60), "late": (170, 70, 50)}


def picture(centres):
    """A disc of each class's colour, at its x and y, on a mottled green."""
    y, x = np.mgrid[:SIDE, :SIDE] + 0.5
    pixels = np.full((SIDE, SIDE, 3), (50, 100, 60.0))
    for (across, down), colour in zip(centres, COLOURS.values(), strict=True):
        pixels[np.hypot(x - across, y - down) < RADIUS] = colour
    return Image.fromarray((pixels + 20 * (np.sin(x / 2) * np.cos(y / 3))[..., None]).astype(np.uint8))


def make(scratch, folder):
    import torch
    from making import make_encoder

    from pwd_data import convert
    from pwd_models import Run, TrainOptions, train
    from pwd_models.training import starting
    from pwd_models.weights import read_note, read_weights, write_weights

    def narrow(*arguments, **options):
        architecture, recipe = choose(*arguments, **options)
        return replace(architecture, width=16), recipe

    rng, choose = np.random.default_rng(0), starting.choose
    for number in range(12):
        (split := scratch / "source" / ("train" if number < 9 else "val")).mkdir(parents=True, exist_ok=True)
        centres = rng.permutation(rng.uniform((12, 12), (52, 116), (2, 2)) + np.array([[0, 0], [64, 0]]))
        picture(centres).save(split / f"{number}.jpg", quality=95)
        side = 2 * RADIUS / SIDE
        rows = [f"{index} {x} {y} {side} {side}\n" for index, (x, y) in enumerate(centres / SIDE)]
        (split / f"{number}.txt").write_text("".join(rows))
        (split / "classes.txt").write_text("\n".join(COLOURS))
    convert(scratch / "source", scratch / "dataset")
    options = TrainOptions(backbone="mobilenetv3_small_050", weights="none", epochs=70, scale=0.75, crop=64, batch=6)
    with mock.patch.object(starting, "choose", narrow):
        result = train(
            scratch / "dataset", replace(options, text_encoder=make_encoder(scratch / "bert")), scratch / "run"
        )
    run = Run.open(result.run)
    run.training["dataset"], run.training["options"]["text_encoder"] = "dataset", "bert"
    (stored := replace(run, folder=folder)).save()
    small = {  # Runs hold fp32. These are cast back when they are loaded.
        name: tensor.to(torch.float8_e4m3fn if tensor.numel() > 4000 else torch.half)
        for name, tensor in read_weights(run.best_weights).items()
    }
    write_weights(stored.best_weights, small, read_note(run.best_weights))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        make(Path(name), Path(sys.argv[1]))
