"""`predict` and `export`, with small networks of random weights: plumbing, not accuracy."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

torch = pytest.importorskip("torch")

from safetensors.torch import save_file  # noqa: E402

from pwd_data.errors import InputError  # noqa: E402
from pwd_data.sampling import paint_forest, write_photo, write_scene  # noqa: E402
from pwd_models import exporting  # noqa: E402
from pwd_models.architecture import Architecture  # noqa: E402
from pwd_models.network import build_network  # noqa: E402
from pwd_models.prediction import default_overlap, predict  # noqa: E402
from pwd_models.run import Imagery, Run  # noqa: E402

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


def make_run(folder, model="scpa-net"):
    torch.manual_seed(0)
    network = build_network(ARCHITECTURES[model])
    pixels = torch.from_numpy(paint_forest(256, 128).rgb).permute(2, 0, 1)[None] / 255
    with torch.no_grad():  # without fitted statistics, every cell would get the same score
        for _ in range(4):
            network(network.normalise(torch.cat(pixels.split(128, 3))))
    run = Run(folder, model, ARCHITECTURES[model], ["疫木", "dead"], ["early", None], IMAGERY)
    run.save()
    save_file({name: value.contiguous() for name, value in network.state_dict().items()}, run.best_weights)
    scores = run.load_detector()(torch.from_numpy(paint_forest(128, 128).rgb)[None])[1]
    run = replace(run, threshold=float(scores.flatten().topk(8).values[-1]))
    run.save()
    return run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("run"))


@pytest.fixture
def survey(here):
    write_scene(here / "scene.tif", paint_forest(260, 200, 1))
    write_photo(here / "photo.jpg", paint_forest(200, 100, 2))


def test_runtimes_give_the_same_list(run, survey):
    lists = {}
    for runtime in ("torch", "onnx", "openvino"):
        result = predict(["scene.tif", "photo.jpg"], f"{runtime}.csv", run.folder, runtime=runtime)
        assert result.runtime.startswith(runtime)
        if "bf16" not in result.runtime:  # it rounds scores, and random weights leave them all nearly equal
            lists[runtime] = pd.read_csv(f"{runtime}.csv")[["xmin", "ymin", "xmax", "ymax"]].to_numpy()
    assert len(lists["torch"]) > 10
    for boxes in lists.values():
        assert len(boxes) == pytest.approx(len(lists["torch"]), rel=0.15)
        assert np.median(np.abs(boxes[:, None] - lists["torch"]).max(axis=2).min(axis=1)) < 0.02


def test_a_kept_export_needs_neither_torch_nor_telemetry(pwd_models, run, survey):
    pwd_models("export", "--to", "openvino", "--run", run.folder)
    code = (
        "import sys; from pwd_models.prediction import predict; "
        "assert predict('scene.tif', 'trees.gpkg', sys.argv[1], runtime='openvino').trees; "
        "assert 'torch' not in sys.modules and not sys.modules.get('openvino_telemetry')"
    )
    subprocess.run([sys.executable, "-c", code, run.folder], check=True)


def test_spw_fen_exports_with_its_metadata_until_the_weights_change(pwd_models, here):
    run = make_run(here / "runs" / "one", "spw-fen")
    for to in ("onnx", "openvino"):
        assert pwd_models("export", "--to", to, "--json").json["box_difference_px"] < 0.01
        metadata = json.loads(exporting.kept_path(run, to).with_suffix(f"{exporting.SUFFIXES[to]}.json").read_bytes())
        assert (metadata["class_names"], metadata["threshold"]) == (["疫木", "dead"], run.threshold)
    assert exporting.kept_precision(run, "onnx") == "f32"
    run.best_weights.write_bytes(run.best_weights.read_bytes()[:-1] + b"\x01")
    assert exporting.kept_precision(run, "onnx") is None


def test_an_export_that_differs_from_pytorch_is_not_written(run, here, monkeypatch):
    exact = exporting.TorchRuntime(run)
    monkeypatch.setattr(exporting, "_write_model", lambda *_: None)
    monkeypatch.setattr(exporting, "OnnxRuntime", lambda _: lambda tiles: [(b + 0.3, s) for b, s in exact(tiles)])
    with pytest.raises(InputError, match="differ from PyTorch"):
        exporting.export(run.folder, "onnx", "model.onnx")
    assert not list(here.iterdir())


@pytest.mark.parametrize(("shift", "precision"), [(0.2, "bf16"), (3.0, "f32")])
def test_bf16_is_used_only_if_boxes_stay_exact(run, here, monkeypatch, shift, precision):
    exact = exporting.TorchRuntime(run)

    def runtime(_, asked="f32"):
        return lambda tiles: [(boxes + shift * (asked == "bf16"), scores) for boxes, scores in exact(tiles)]

    monkeypatch.setattr(exporting, "_write_model", lambda *_: None)
    monkeypatch.setattr(exporting, "OpenVinoRuntime", runtime)
    monkeypatch.setattr(exporting, "has_bf16", lambda: True)
    assert exporting.export(run.folder, "openvino", "model.xml").precision == precision


def test_coordinates_are_never_invented(pwd_models, run, survey, here):
    options = "--run", run.folder, "--runtime", "torch"
    assert "no position" in pwd_models("predict", "photo.jpg", "-o", "photo.kml", *options, code=1).err
    assert not (here / "photo.kml").exists()
    mixed = pwd_models("predict", ".", "-o", "all.csv", "-o", "all.geojson", "--json", *options, code=1).json
    assert [problem["file"] for problem in mixed["problems"]] == [str(here / "photo.jpg")]
    rows = pd.read_csv("all.csv")
    assert rows.longitude.isna().tolist() == (rows.source == "photo.jpg").tolist()
    assert 0 < len(json.loads((here / "all.geojson").read_bytes())["features"]) == rows.longitude.count() < len(rows)
    assert "exists already" in pwd_models("predict", "photo.jpg", "-o", "all.csv", *options, code=1).err


def test_unfamiliar_imagery_is_named(run, here):
    write_scene(here / "coarse.tif", paint_forest(100, 100), gsd=3)
    write_photo(here / "like.jpg", forest := paint_forest(192, 192))
    write_photo(here / "red.jpg", replace(forest, bands=np.ascontiguousarray(forest.bands[..., [3, 1, 2, 0]])))
    assert predict("like.jpg", "like.csv", run.folder, runtime="torch").unlike_training == []
    assert "colour" in predict("red.jpg", "red.csv", run.folder, runtime="torch").unlike_training[0]
    assert "resolution" in predict("coarse.tif", "coarse.csv", run.folder, runtime="torch").unlike_training[0]


@pytest.mark.parametrize("option", [("--threshold", 50), ("--crs", "beijing"), ("--overlap", 0), ("--gsd", 0)])
def test_wrong_usage(pwd_models, run, survey, option):
    assert option[0] in pwd_models("predict", "scene.tif", "-o", "trees.csv", "--run", run.folder, *option, code=2).err


def test_the_overlap_follows_the_crowns():
    assert default_overlap(IMAGERY) == 60
    assert default_overlap(replace(IMAGERY, crown_sizes={"p95": 600})) == 64
