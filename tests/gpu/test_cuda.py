"""What only a CUDA GPU can show. `python benchmarks/gpu.py` runs these and then times training."""

import csv
import math
from dataclasses import replace

import pytest

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

from pwd_models import devices  # noqa: E402
from pwd_models.evaluation.evaluating import evaluate  # noqa: E402
from pwd_models.options import TrainOptions  # noqa: E402
from pwd_models.run import Run  # noqa: E402
from pwd_models.training import loop  # noqa: E402
from pwd_models.training.train import resume, train  # noqa: E402

from ..models.making import QUICK, Killed, add_forests, kill_at, make_encoder  # noqa: E402

DEVICE = "cuda"


@pytest.fixture(scope="module")
def forest(tmp_path_factory):
    return add_forests(tmp_path_factory.mktemp("forest") / "dataset", {"train": 16, "val": 4}, size=640, crowns=12)


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    encoder = make_encoder(tmp_path_factory.mktemp("encoder"))
    return TrainOptions(weights="none", text_encoder=encoder, device=DEVICE)


@pytest.mark.parametrize("precision", ["bf16-mixed", "16-mixed"])
@pytest.mark.parametrize("model", ["scpa-net", "spw-fen"])
def test_paper_presets_train_in_mixed_precision_and_load_on_a_cpu(
    tmp_path, forest, options, monkeypatch, model, precision
):
    if precision == "bf16-mixed" and devices.choose_precision(torch.device(DEVICE)) != precision:
        pytest.skip("this GPU has no bf16")
    monkeypatch.setattr(devices, "choose_precision", lambda device: precision)
    result = train(forest, replace(options, model=model, preset="paper", epochs=12, batch=4), tmp_path / "run")
    with (result.run / "log.csv").open() as file:
        assert all(math.isfinite(float(row["detection"])) for row in csv.DictReader(file))
    boxes, scores = Run.open(result.run).load_detector("cpu")(torch.randint(256, (1, 640, 640, 3), dtype=torch.uint8))
    assert boxes.isfinite().all()
    assert scores.isfinite().all()


def test_the_default_learns_and_scores_the_same_on_a_cpu(tmp_path, forest, options):
    result = train(forest, replace(options, epochs=200), tmp_path / "run")
    assert result.map50 > 0.5
    assert evaluate(result.run, forest, device="cpu").map50 == pytest.approx(result.map50, abs=0.02)


@pytest.mark.parametrize("device", [DEVICE, "cpu"])
def test_a_run_killed_during_ppam_resumes_on_either_device(tmp_path, forest, monkeypatch, device):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        kill_at(patch, 34)
        train(forest, replace(QUICK, ppam=True, scale=0.5, epochs=0.4, device=DEVICE), tmp_path / "run")
    assert resume(tmp_path / "run", device=device).steps == 40
