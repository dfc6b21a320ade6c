import shutil
from dataclasses import replace
from pathlib import Path

import huggingface_hub
import pytest
import timm
import torch

from pwd_data.errors import InputError
from pwd_models.architecture import Architecture
from pwd_models.network import build_network
from pwd_models.run import Run
from pwd_models.scpa_net import sentences
from pwd_models.training.train import train
from pwd_models.weights import start_from, write_weights

from .making import QUICK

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
