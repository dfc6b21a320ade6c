"""Runs of small networks with random weights."""

from dataclasses import replace

import pytest

from pwd_data.sampling import paint_forest
from pwd_models.architecture import Architecture
from pwd_models.run import Imagery, Run

ARCHITECTURES = {
    "scpa-net": Architecture("scpa-net", 2, "resnet10t", 16, scale=0.75, flips=True, text_size=8, sce=True, ssrm=True),
    "spw-fen": Architecture("spw-fen", 2, "resnet10t", 32, p2=True, pwca=True, anchor_sizes=(16, 32, 64, 96)),
}
IMAGERY = Imagery(
    tile_size=128,
    gsd=0.1,
    platforms=["uav"],
    renderings=[{"bands": [1, 2, 3], "reason": "8-bit colour", "low": None, "high": None}],
    crown_sizes={"p5": 20, "median": 40, "p95": 60, "max": 66},
    colour_mean=[55, 80, 48],
    colour_std=[30, 30, 30],
    colour_spread=[3, 3, 3],
)


def make_settings(folder, model="scpa-net"):
    run = Run(folder, model, ARCHITECTURES[model], ["疫木", "dead"], ["early", None], IMAGERY)
    run.save()
    return run


def make_run(folder, model="scpa-net"):
    torch = pytest.importorskip("torch")
    from safetensors.torch import save_file

    from pwd_models.network import build_network

    torch.manual_seed(0)
    network = build_network(ARCHITECTURES[model])
    pixels = torch.from_numpy(paint_forest(256, 128).rgb).permute(2, 0, 1)[None] / 255
    with torch.no_grad():  # without fitted statistics, every cell would get the same score
        for _ in range(4):
            network(network.normalise(torch.cat(pixels.split(128, 3))))
    run = make_settings(folder, model)
    save_file({name: value.contiguous() for name, value in network.state_dict().items()}, run.best_weights)
    scores = run.load_detector()(torch.from_numpy(paint_forest(128, 128).rgb)[None])[1]
    run = replace(run, threshold=float(scores.flatten().topk(8).values[-1]))
    run.save()
    return run
