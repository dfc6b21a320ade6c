"""`predict` and `export`, with small networks of random weights: plumbing, not accuracy."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pwd_data.errors import InputError
from pwd_data.sampling import paint_forest, write_photo, write_scene
from pwd_models import exporting, tile_detector
from pwd_models.prediction import default_overlap, predict
from pwd_models.run import Run

from .making import IMAGERY, make_run

torch = pytest.importorskip("torch")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("run") / "运行 실행")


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


OFFLINE = """
import os, sys

def watch(event, details):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        os._exit(3)
    # Its telemetry is native code, which Python's sockets would not show.
    if event == "import" and details[0] == "onnxruntime" and os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
        os._exit(4)

sys.addaudithook(watch)
from pwd_models import predict

for runtime in ("openvino", "onnx"):
    assert predict("scene.tif", [f"{runtime}.csv", f"{runtime}.html"], sys.argv[1], runtime=runtime).trees
assert not {"torch", "scipy", "openvino_telemetry"} & {name for name, module in sys.modules.items() if module}
"""


def test_kept_exports_need_no_torch_and_no_network_and_leave_no_identifier(run, survey, here):
    for to in exporting.SUFFIXES:
        exporting.export(run.folder, to)
    (home := here / "home").mkdir()
    # Both libraries keep quiet by themselves where they see CI.
    plain = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ} | {"HOME": str(home)}
    subprocess.run([sys.executable, "-c", OFFLINE, run.folder], check=True, env=plain)
    assert not list(home.iterdir())


def test_repeating_an_export_changes_nothing_and_a_damaged_one_is_not_used(run, here):
    kept = exporting.export(run.folder, "openvino")
    shutil.copytree(run.folder, "copy")
    copy, weights = Run.open("copy"), here / "copy" / "exports" / "model.bin"
    before = weights.stat().st_mtime_ns
    assert exporting.export("copy", "openvino").box_difference_px == kept.box_difference_px
    assert weights.stat().st_mtime_ns == before
    assert not list(weights.parent.glob(".*"))
    weights.write_bytes(weights.read_bytes()[:1000])
    assert exporting.kept_export(copy, "openvino") is None


@pytest.mark.parametrize("mine", ["model.xml", "model.bin", "model.xml.json"])
def test_an_export_replaces_no_file_unasked(pwd_models, run, here, mine):
    (here / mine).write_text("mine")
    assert "--overwrite" in pwd_models("export", "--to", "openvino", "-o", "model.xml", "--run", run.folder, code=1).err
    assert {file.name: file.read_text() for file in here.iterdir()} == {mine: "mine"}


def test_a_run_that_changes_before_a_worker_loads_it_is_refused(run, here, monkeypatch):
    monkeypatch.setattr(tile_detector, "_loaded", {})
    shutil.copytree(run.folder, "copy")
    detector = tile_detector.choose_detector(copy := Run.open("copy"), 0.5, "torch")
    copy.best_weights.write_bytes(copy.best_weights.read_bytes()[:-1] + b"\x01")
    assert tile_detector.choose_detector(copy, 0.5, "torch").identity != detector.identity
    with pytest.raises(InputError, match="changed while"):
        detector([np.zeros((128, 128, 3), np.uint8)])


def test_a_batch_never_waits_for_the_device(run):
    """The meta device has no values, so anything that would read one back raises."""
    boxes, _ = run.load_detector("meta")(torch.zeros(16, 128, 128, 3, dtype=torch.uint8, device="meta"))
    assert (len(boxes), boxes.device.type) == (16, "meta")


def test_spw_fen_exports_with_its_metadata_until_the_weights_change(pwd_models, here):
    run = make_run(here / "runs" / "one", "spw-fen")
    for to in ("onnx", "openvino"):
        result = pwd_models("export", "--to", to, "--json").json
        assert result["box_difference_px"] < 0.01
        metadata = json.loads((here / result["metadata"]).read_bytes())
        assert (metadata["class_names"], metadata["threshold"]) == (["疫木", "dead"], run.threshold)
    assert exporting.kept_export(run, "onnx").precision == "f32"
    run.best_weights.write_bytes(run.best_weights.read_bytes()[:-1] + b"\x01")
    assert exporting.kept_export(run, "onnx") is None


def test_an_export_that_differs_from_pytorch_is_not_written(run, here, monkeypatch):
    exact = exporting.TorchRuntime(run)
    monkeypatch.setattr(exporting, "_write_model", lambda _run, _to, path, _description: path.touch())
    monkeypatch.setattr(exporting, "OnnxRuntime", lambda _: lambda tiles: [(b + 0.3, s) for b, s in exact(tiles)])
    with pytest.raises(InputError, match="differ from PyTorch"):
        exporting.export(run.folder, "onnx", "model.onnx")
    assert not list(here.iterdir())


@pytest.mark.parametrize(("shift", "precision"), [(0.2, "bf16"), (3.0, "f32")])
def test_bf16_is_used_only_if_boxes_stay_exact(run, here, monkeypatch, shift, precision):
    exact = exporting.TorchRuntime(run)

    def runtime(_, asked="f32"):
        return lambda tiles: [(boxes + shift * (asked == "bf16"), scores) for boxes, scores in exact(tiles)]

    def write_model(_run, _to, path, _description):
        path.touch()
        path.with_suffix(".bin").touch()

    monkeypatch.setattr(exporting, "_write_model", write_model)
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
