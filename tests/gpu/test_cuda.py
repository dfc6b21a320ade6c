"""What only a CUDA GPU can show. `python benchmarks/gpu.py` runs these and then times training."""

import math
from dataclasses import replace
from itertools import count

import pytest

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

from pwd_models.evaluation.evaluating import evaluate  # noqa: E402
from pwd_models.options import TrainOptions  # noqa: E402
from pwd_models.run import Run  # noqa: E402
from pwd_models.training import loop, team  # noqa: E402
from pwd_models.training.learner import Learner  # noqa: E402
from pwd_models.training.train import resume, train  # noqa: E402

from ..models.making import QUICK, Killed, add_forests, kill_at, log_rows, make_encoder  # noqa: E402
from ..models.teamwork import check_teamwork  # noqa: E402

DEVICE = "cuda"


@pytest.fixture(scope="module")
def forest(tmp_path_factory):
    return add_forests(tmp_path_factory.mktemp("forest") / "dataset", {"train": 16, "val": 4}, size=640, crowns=12)


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    encoder = make_encoder(tmp_path_factory.mktemp("encoder"))
    return TrainOptions(weights="none", text_encoder=encoder, device=DEVICE)


@pytest.mark.parametrize(
    ("precision", "compiled"), [(torch.bfloat16, False), (torch.float16, False), (torch.bfloat16, True)]
)
@pytest.mark.parametrize("model", ["scpa-net", "spw-fen"])
def test_paper_presets_train_in_mixed_precision_and_load_on_a_cpu(
    tmp_path, forest, options, monkeypatch, model, precision, compiled
):
    if precision == torch.bfloat16 and team.choose_precision(torch.device(DEVICE)) != precision:
        pytest.skip("this GPU has no bf16")
    monkeypatch.setattr(team, "choose_precision", lambda device: precision)
    options = replace(options, model=model, preset="paper", epochs=12, batch=4, compile=compiled)
    result = train(forest, options, tmp_path / "run")
    assert all(math.isfinite(float(row["detection"])) for row in log_rows(result.run))
    boxes, scores = Run.open(result.run).load_detector("cpu")(torch.randint(256, (1, 640, 640, 3), dtype=torch.uint8))
    assert boxes.isfinite().all()
    assert scores.isfinite().all()


@pytest.mark.parametrize("compiled", [False, True])
def test_the_default_learns_and_scores_the_same_on_a_cpu(tmp_path, forest, options, compiled):
    result = train(forest, replace(options, epochs=200, compile=compiled), tmp_path / "run")
    assert result.map50 > 0.5
    assert evaluate(forest, result.run, device="cpu").map50 == pytest.approx(result.map50, abs=0.02)


@pytest.mark.parametrize("model", ["scpa-net", "retinanet"])
def test_a_compiled_step_is_captured_and_waits_only_for_the_step_before(tmp_path, forest, monkeypatch, model):
    from torch._dynamo.utils import counters

    def watched(*arguments, **options):
        torch.cuda.set_sync_debug_mode("error" if 20 <= next(steps) < 30 else "default")  # It lets events pass.
        try:
            return step(*arguments, **options)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    step, steps = Learner.step, count()
    monkeypatch.setattr(Learner, "step", watched)
    counters.clear()
    result = train(
        forest, replace(QUICK, model=model, scale=0.5, epochs=0.4, device=DEVICE, compile=True), tmp_path / "run"
    )
    assert result.steps == 40
    assert not counters["graph_break"]
    assert not counters["inductor"]["cudagraph_skips"]


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus_train_one_run(tmp_path, forest, options):
    check_teamwork(
        tmp_path,
        forest,
        "--device",
        DEVICE,
        "--scale",
        "0.5",
        "--epochs",
        "0.8",
        "--text-encoder",
        options.text_encoder,
    )


@pytest.mark.parametrize("device", [DEVICE, "cpu"])
def test_a_run_killed_during_ppam_resumes_on_either_device(tmp_path, forest, monkeypatch, device):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        kill_at(patch, 34)
        train(forest, replace(QUICK, ppam=True, scale=0.5, epochs=0.4, device=DEVICE), tmp_path / "run")
    assert resume(run=tmp_path / "run", device=device).steps == 40
