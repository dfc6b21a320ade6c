"""The path that --compile takes, as far as a CPU can show it without spending minutes in a compiler."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from pwd_data.errors import PwdError
from pwd_data.imagery.jpeg import encode_jpeg
from pwd_models.architecture import Architecture
from pwd_models.network import Outputs, Targets, build_network
from pwd_models.training import cutting
from pwd_models.training.crops import Cropper
from pwd_models.training.images import Images, Pool
from pwd_models.training.recipe import Recipe
from pwd_models.training.train import resume, train

from .making import QUICK, Killed, kill_at, log_rows, sample_with

CPU = torch.device("cpu")
ARCHITECTURES = {
    "yolov10": Architecture("scpa-net", 3, "yolov10n", one_to_one=True),
    "scpa-net": Architecture("scpa-net", 1, "test_resnet"),
    "spw-fen": Architecture("spw-fen", 3, "test_resnet", width=16, p2=True, anchor_sizes=(8, 16, 32, 64)),
    "retinanet": Architecture("spw-fen", 1, "test_resnet", width=16, anchor_sizes=(32, 64, 128, 256, 512)),
}


@pytest.fixture(scope="module", params=ARCHITECTURES)
def case(request):
    network = build_network(architecture := ARCHITECTURES[request.param])
    with torch.no_grad():
        return network, architecture.classes, network(torch.rand(3, 3, 96, 128))


@pytest.fixture
def uncompiled(monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda function, **_: function)


def crowded(counts, classes):
    """Boxes from 2 to 100 px, most of them overlapping, some cut, and padded."""
    corners, filled = 70 * torch.rand(3, 40, 2), torch.arange(40) < torch.tensor(counts)[:, None]
    boxes = torch.cat([corners, corners + 2 * 50 ** torch.rand(3, 40, 2)], 2) * filled[..., None]
    cut = filled & (torch.rand(3, 40) < 0.15)
    return Targets(boxes, torch.randint(classes, (3, 40)) * filled, filled & ~cut, cut).padded(64)


@pytest.mark.parametrize("counts", [(0, 0, 0), (1, 0, 2), (40, 7, 0), (40, 40, 40)])
def test_the_static_losses_equal_the_stock_ones_in_value_and_gradient(case, counts):
    network, classes, outputs = case
    for seed in range(3):
        torch.manual_seed(seed)
        # Low bins are likelier, so that predicted boxes are about as large as the true ones.
        heads = {name: 2 * torch.randn_like(head) for name, head in outputs.heads.items()}
        for name in heads.keys() & {"boxes", "single_boxes"}:
            heads[name] -= seed * torch.arange(16).repeat(4)[:, None]
        inputs, targets = [head.requires_grad_() for head in heads.values()], crowded(counts, classes)
        stock, ours = (
            network.detection_loss(outputs._replace(heads=heads), targets, static=static) for static in (False, True)
        )
        torch.testing.assert_close(ours, stock, rtol=1e-5, atol=0)
        torch.testing.assert_close(*(torch.autograd.grad(loss, inputs) for loss in (ours, stock)), rtol=1e-3, atol=1e-6)


def test_the_static_losses_never_show_the_host_a_value(case):
    network, classes, outputs = case
    # Tensors on this device have shapes and no values.
    heads = {name: head.to("meta").requires_grad_() for name, head in outputs.heads.items()}
    blank = Outputs(heads, [level.to("meta") for level in outputs.levels], outputs.deepest)
    targets = Targets(*(field.to("meta") for field in crowded((1, 0, 2), classes)))
    network.detection_loss(blank, targets, static=True).backward()
    assert all(head.grad.shape == head.shape for head in heads.values())


@pytest.mark.parametrize("room", [10**9, 1], ids=["resident", "streamed"])
@pytest.mark.parametrize("scale", [0.4, 1, 1.7])
def test_the_device_cuts_the_crops_that_the_host_cuts(tmp_path, uncompiled, monkeypatch, scale, room):
    rng, samples = np.random.default_rng(0), []
    for width, height in [(301, 203), (50, 70), (400, 41), (120, 120), (199, 333), (90, 260)]:
        pixels = rng.integers(256, size=(height, width, 3), dtype=np.uint8)
        pixels[:, :16] = 0
        (path := tmp_path / f"{width}.jpg").write_bytes(encode_jpeg(pixels))
        samples.append(sample_with([[20, 10, 40, 30]], path=path, width=width, height=height))
    monkeypatch.setattr(cutting, "CACHE_BYTES", room)
    images = Images(samples, [], scale)
    cropper, shard = Cropper(images, Recipe(64, 64, 2), 100, None), Pool(images, range(6), 1).at(0)
    host, device = cutting.Cutter(images, 100, CPU), cutting.DeviceCutter(images, 100, CPU, batch=2)
    for _ in range(25):
        places = [cropper.place(shard, 64, rng) for _ in range(2)]
        (crops, means), (expected, expected_means) = device.cut(places, 64), host.cut(places, 64)
        torch.testing.assert_close(crops, expected, atol=1, rtol=0)  # OpenCV rounds its weights.
        torch.testing.assert_close(means, expected_means)
    assert (len(device._starts) == 6) == (room > 1)


@pytest.mark.parametrize("changes", [{"ppam": True, "epochs": 4}, {"model": "spw-fen"}], ids=["scpa-net", "spw-fen"])
def test_the_compiled_path_learns_what_the_plain_one_does(tmp_path, forest, uncompiled, changes):
    options = replace(QUICK, learning_rate=1e-6, **changes)  # so that rounding does not grow from step to step
    plain, static = (
        log_rows(train(forest, replace(options, compile=on), tmp_path / str(on)).run) for on in (False, True)
    )
    assert [row["phase"] for row in static] == [row["phase"] for row in plain]
    assert [float(row["detection"]) for row in static[:5]] == pytest.approx(
        [float(row["detection"]) for row in plain[:5]], rel=0.02
    )


@pytest.mark.parametrize("model", ["scpa-net", "spw-fen"])
def test_a_step_is_four_whole_graphs_that_later_steps_use_again(tmp_path, forest, monkeypatch, model):
    def backend(graph, _):
        graphs.append(graph)
        return graph

    graphs, real = [], torch.compile
    monkeypatch.setattr(
        torch, "compile", lambda f, dynamic, mode: real(f, dynamic=dynamic, backend=backend, fullgraph=True)
    )
    kill_at(monkeypatch, 4)
    with pytest.raises(Killed):
        train(forest, replace(QUICK, model=model, epochs=50, compile=True), tmp_path / "run")
    assert len(graphs) == 4  # cutting, augmenting, the network and the losses


def test_without_a_compiler_the_run_can_go_on_uncompiled(tmp_path, forest, monkeypatch):
    def backend(*_):
        raise RuntimeError("no compiler")

    real = torch.compile
    monkeypatch.setattr(torch, "compile", lambda function, **_: real(function, backend=backend))
    with pytest.raises(PwdError, match="--resume --no-compile"):
        train(forest, replace(QUICK, compile=True), tmp_path / "run")
    assert resume(run=tmp_path / "run", compile=False).steps > 1
