import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import huggingface_hub
import pytest
import timm
import torch

from pwd_data.describing import build_text
from pwd_data.errors import InputError
from pwd_data.files import write_atomically
from pwd_models.architecture import Architecture
from pwd_models.network import build_network
from pwd_models.options import DEFAULT_TEXT_ENCODER
from pwd_models.run import Run
from pwd_models.scpa_net import sentences
from pwd_models.training.train import train
from pwd_models.weights import default_weights, fetch, start_from, write_weights

from .making import QUICK, add_forests

SMALL = Architecture("scpa-net", 2, "test_resnet", sce=True)
YOLO = Architecture("scpa-net", 3, "yolov10n", sce=True)


@pytest.fixture
def offline(monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", unreachable)


def test_without_the_hub_training_says_so_and_goes_on(tmp_path, forest, offline, caplog):
    result = train(forest, replace(QUICK, weights=None, text=None), tmp_path / "run")
    assert "Going on without the text branch" in caplog.text
    assert "Starting from random weights" in caplog.text
    assert Run.open(result.run).architecture.text_size == 0


def test_a_cached_resnet_stands_in_for_a_default_that_cannot_be_had(tmp_path, forest, offline, monkeypatch):
    write_weights(cached := tmp_path / "model.safetensors", timm.create_model("resnet18").state_dict())
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda name, _: "resnet18" in name and str(cached))
    result = train(forest, replace(QUICK, backbone=None, weights=None, epochs=0.1), tmp_path / "run")
    assert Run.open(result.run).architecture.backbone == "resnet18.a1_in1k"


@pytest.mark.parametrize("asked", [{"weights": "someone/some-model"}, {"weights": "lost.pt"}, {"text": True}])
def test_what_was_asked_for_by_name_is_never_dropped(tmp_path, forest, offline, asked):
    with pytest.raises(InputError):
        train(forest, replace(QUICK, **asked), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_timm_weights_fill_the_backbone_and_a_run_fills_everything(tmp_path, trained):
    published = timm.create_model("test_resnet").state_dict()
    write_weights(tmp_path / "model.safetensors", published)
    network = build_network(SMALL)
    loaded = start_from(network, str(tmp_path))
    assert loaded == [name for name, _ in network.named_parameters() if ".backbone." in name]
    assert torch.equal(network.body.backbone.model.bn1.weight, published["bn1.weight"])
    assert start_from(network, str(trained.run)) == [name for name, _ in network.named_parameters()]
    with pytest.raises(InputError, match="--backbone"):
        start_from(build_network(YOLO), str(tmp_path))


@pytest.mark.parametrize("name", ["coco.pt", "coco.safetensors"])
def test_stock_yolo_weights_load_but_for_the_class_layers(tmp_path, name):
    from pwd_models.yolo import DetectionModel

    stock = DetectionModel("yolov10n.yaml", verbose=False)
    if name.endswith(".pt"):
        torch.save({"model": stock}, tmp_path / name)
    else:
        write_weights(tmp_path / name, {f"model.{key}": value for key, value in stock.state_dict().items()})
    network = build_network(YOLO)
    loaded = start_from(network, str(tmp_path / name))
    assert torch.equal(network.body.stock.model[22].cv2.conv.weight, stock.model[22].cv2.conv.weight)
    assert all(name in loaded or name.startswith("sce") or ".23.cv3" in name for name, _ in network.named_parameters())


class LeavesAMark:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>", b"PK\x03\x04 half a download"])
@pytest.mark.parametrize("name", ["weights.pt", "weights.safetensors"])
def test_a_damaged_weights_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        start_from(build_network(SMALL), str(tmp_path / name))


def test_a_text_encoder_cannot_run_code(tmp_path, encoder):
    shutil.copytree(encoder, tmp_path / "bert", ignore=shutil.ignore_patterns("*.safetensors"))
    torch.save({"weight": LeavesAMark(tmp_path / "mark")}, tmp_path / "bert" / "pytorch_model.bin")
    with pytest.raises(InputError, match="cannot be loaded"):
        sentences.sentence_vectors(["red"], str(tmp_path / "bert"), tmp_path)
    assert not (tmp_path / "mark").exists()


def test_a_text_encoders_own_python_is_not_run(tmp_path, encoder):
    folder = shutil.copytree(encoder, tmp_path / "bert")
    (folder / "own.py").write_text(
        f"from transformers import BertModel as Model\nopen({str(tmp_path / 'mark')!r}, 'w').close()"
    )
    config = json.loads((folder / "config.json").read_bytes())
    (folder / "config.json").write_text(json.dumps(config | {"auto_map": {"AutoModel": "own.Model"}}))
    assert len(sentences.sentence_vectors(["red"], str(folder), tmp_path)["red"]) == 16
    assert not (tmp_path / "mark").exists()


def test_a_download_is_announced_first_and_reports_nothing(tmp_path, monkeypatch, caplog):
    def request(*_, **__):
        assert "Downloading some/model" in caplog.text
        agents.append(huggingface_hub.utils.build_hf_headers(token=False)["user-agent"])
        return tmp_path

    agents = []
    caplog.set_level("INFO")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    for name in ("get_hf_file_metadata", "hf_hub_download"):
        monkeypatch.setattr(huggingface_hub, name, request)
    assert fetch("some/model") == tmp_path
    assert ["torch" in agent for agent in agents] == [False, False]


def test_after_one_download_all_works_with_no_network_and_no_gis_library(tmp_path, encoder):
    def downloaded(repository):
        folder = tmp_path / "hub" / f"models--{repository.replace('/', '--')}"
        write_atomically(folder / "refs" / "main", "0" * 40)
        return folder / "snapshots" / ("0" * 40)

    shutil.copytree(encoder, downloaded(DEFAULT_TEXT_ENCODER))
    published = timm.create_model("test_resnet").state_dict()
    write_weights(downloaded(default_weights("test_resnet")) / "model.safetensors", published)
    build_text(add_forests(tmp_path / "dataset", {"train": 2, "val": 1}))
    script = f"""
import os, sys
sys.modules.update(dict.fromkeys(["rasterio", "shapely", "geopandas", "pyogrio", "pyproj"]))
def watch(event, details):
    if event in ("socket.connect", "socket.getaddrinfo") or (event == "subprocess.Popen" and "pip" in details[1]):
        print(event, details, file=sys.stderr, flush=True)
        os._exit(3)
sys.addaudithook(watch)
from pwd_models import TrainOptions, evaluate, train
train("dataset", {replace(QUICK, weights=None, text=True)!r})
evaluate()
"""
    environment = os.environ | {"HF_HUB_CACHE": str(tmp_path / "hub"), "OMP_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "random weights" not in done.stderr


@pytest.mark.parametrize("name", ["weights.pt", "weights.safetensors", "weights.pth"])
def test_a_weights_file_cannot_run_code(tmp_path, name):
    torch.save({"model": LeavesAMark(tmp_path / "mark")}, tmp_path / name)
    with pytest.raises(InputError):
        start_from(build_network(SMALL), str(tmp_path / name))
    assert not (tmp_path / "mark").exists()


def test_each_text_is_encoded_once_and_padding_does_not_change_it(tmp_path, encoder, monkeypatch):
    first = sentences.sentence_vectors(["red", "red", None], encoder, tmp_path)
    assert first.keys() == {"red", sentences.PROMPT}
    torch.testing.assert_close(first["red"], sentences._encode(["red"], encoder)[0])
    asked = []
    monkeypatch.setattr(sentences, "_encode", lambda texts, _: asked.extend(texts) or [torch.ones(16)])
    assert torch.equal(sentences.sentence_vectors(["red", "grey"], encoder, tmp_path)["red"], first["red"])
    assert asked == ["grey"]


def test_an_encoder_without_its_vocabulary_is_refused(tmp_path, encoder):
    shutil.copytree(encoder, tmp_path / "bert", ignore=shutil.ignore_patterns("vocab*", "tokenizer*"))
    with pytest.raises(InputError, match="vocabulary"):
        sentences.sentence_vectors(["red"], str(tmp_path / "bert"), tmp_path)
