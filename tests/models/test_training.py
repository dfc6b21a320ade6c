import sys
import time
from dataclasses import replace

import pytest
import torch

from pwd_data.dataset import Dataset
from pwd_data.describing import build_text
from pwd_data.errors import InputError, PwdError
from pwd_data.intake.options import ImageOptions
from pwd_data.stages import stage_of
from pwd_models.options import TrainOptions
from pwd_models.pixels import rescale
from pwd_models.run import Imagery, Run
from pwd_models.training import loop, team
from pwd_models.training.budget import Budget
from pwd_models.training.learner import Learner
from pwd_models.training.recipe import choose
from pwd_models.training.threads import ThreadTuner
from pwd_models.training.train import resume, train

from .making import QUICK, Killed, add_forests, kill_at, log_rows, sample_with, weights


def test_a_run_learns_and_leaves_its_folder(trained):
    assert (trained.split, trained.images) == ("val", 3)
    assert trained.map50 > 0.3
    files = {"settings.json", "log.csv", "curves.png", "best.safetensors", "last.safetensors", "train_images.txt"}
    assert {path.name for path in trained.run.glob("[!.]*") if path.is_file()} == files
    run = Run.open(trained.run)
    assert (run.threshold, run.threshold_rule) == (trained.threshold, "best F1 on val")
    assert run.class_stages == [stage_of(name) for name in run.class_names] != [None, None]
    assert trained.epochs == pytest.approx(45, rel=0.05)
    assert resume(run=trained.run) == trained


@pytest.mark.parametrize(
    "changes",
    [
        {"model": "scpa-net"},
        {"model": "yolov10", "backbone": "yolov10n", "epochs": 400},
        {"model": "spw-fen"},
        {"model": "retinanet"},
    ],
    ids=lambda changes: changes["model"],
)
def test_each_model_overfits_two_images(tmp_path, changes, caplog):
    dataset = add_forests(tmp_path / "dataset", {"train": 2}, size=96, crowns=1)
    result = train(dataset, replace(QUICK, **{"epochs": 250, "scale": 0.66} | changes), tmp_path / "run")
    assert result.split == "train"
    assert "too hopeful" in caplog.text
    assert result.map50 > 0.9


def test_a_run_killed_in_every_phase_ends_as_if_it_never_was(tmp_path, forest, encoder, monkeypatch):
    options = replace(QUICK, text=True, text_encoder=encoder, ppam=True, epochs=9)
    whole = train(forest, options, tmp_path / "whole")
    rows = log_rows(whole.run)
    ends = {row["phase"]: int(row["step"]) for row in rows}
    assert len(ends) == 6
    assert all(float(rows[-1][term]) > 0 for term in ("detection", "alignment", "replay", "distillation", "ewc"))

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        kill_at(patch, 0)
        train(forest, options, tmp_path / "killed")
    reached = 0
    for end in ends.values():
        with monkeypatch.context() as patch, pytest.raises(Killed):
            kill_at(patch, end - 1 - reached)
            resume(run=tmp_path / "killed")
        reached = end - 1
    kill_at(monkeypatch, 1)  # Only the last step is left.
    assert resume(run=tmp_path / "killed").steps == whole.steps
    assert weights(tmp_path / "killed") == weights(whole.run)
    assert log_rows(tmp_path / "killed")[-1] == rows[-1]


def test_the_seed_decides_the_result(tmp_path, forest):
    options = replace(QUICK, model="spw-fen")
    runs = [
        train(forest, replace(options, seed=seed), tmp_path / name).run
        for name, seed in zip("abc", (1, 1, 2), strict=True)
    ]
    assert weights(runs[0]) == weights(runs[1]) != weights(runs[2])


def test_resuming_on_a_changed_dataset_or_in_parallel_is_refused(tmp_path, monkeypatch):
    from filelock import FileLock

    dataset = add_forests(tmp_path / "dataset", {"train": 2, "val": 1})
    with monkeypatch.context() as patch, pytest.raises(Killed):
        kill_at(patch, 1)
        train(dataset, QUICK, tmp_path / "run")
    with FileLock(tmp_path / "run" / ".lock"), pytest.raises(InputError, match="another command"):
        resume(run=tmp_path / "run")
    with pytest.raises(InputError, match="no weights yet"):
        Run.open(tmp_path / "run").load_detector()
    add_forests(dataset, {"train": 1}, seed=50)
    with pytest.raises(InputError, match="changed since"):
        resume(run=tmp_path / "run")


def test_a_pause_skips_none_of_a_timed_schedule(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    budget, moves = Budget(None, 100, started=0), []
    while (before := budget.done) < 1:
        now[0] += 31 if budget.drawn == 20 else 1
        budget.advance(1, 1, reserved=10)
        moves.append(budget.done - before)
    assert now[0] == 90
    assert max(moves) < 0.025


def test_threads_follow_the_free_cores(monkeypatch):
    now, threads = [0.0], [8]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads[-1])
    monkeypatch.setattr(torch, "set_num_threads", threads.append)
    with (tuner := ThreadTuner()):
        for free in (2, 8, 1):
            for _ in range(600):
                seconds = 1 / threads[-1] if threads[-1] <= free else threads[-1] / free
                now[0] += seconds
                tuner.note_step(seconds)
            assert tuner.chosen == free
    assert threads[-1] == 8


def test_minutes_are_the_whole_wall_time(tmp_path, forest):
    started = time.monotonic()
    result = train(forest, replace(QUICK, epochs=None, minutes=0.5), tmp_path / "run", started=started - 22)
    assert result.steps > 1
    assert 3 < time.monotonic() - started < 16


def test_mixed_precision_trains_through_ppam(tmp_path, forest, encoder, monkeypatch):
    monkeypatch.setattr(team, "choose_precision", lambda device: torch.bfloat16)
    options = replace(QUICK, text=True, text_encoder=encoder, ppam=True, epochs=3, oracle_text=True)
    result = train(forest, options, tmp_path / "run")
    assert result.oracle_text
    assert {weight.dtype for weight in Run.open(result.run).load_detector().parameters()} == {torch.float32}


def test_a_diverged_run_says_so_and_leaves_arithmetic_as_it_was(tmp_path, forest, monkeypatch):
    monkeypatch.setattr(Learner, "step", lambda *_, **__: {"detection": torch.tensor(torch.nan)})
    with pytest.raises(PwdError, match="--learning-rate"):
        train(forest, QUICK, tmp_path / "run")
    assert sys.float_info.min / 4 > 0, "denormals are still flushed, which crashes SciPy's KDTree"


def test_the_checkpoint_can_be_chosen_on_one_platform(tmp_path):
    dataset = add_forests(tmp_path / "dataset", {"train": 2, "val": 2}, imagery=ImageOptions(platform="uav"))
    add_forests(dataset, {"train": 1, "val": 1}, size=400, seed=20, imagery=ImageOptions(platform="satellite"))
    result = train(dataset, replace(QUICK, select_platform="satellite", epochs=0.2), tmp_path / "run")
    assert (result.images, Run.open(result.run).imagery.platforms) == (1, ["satellite", "uav"])
    with pytest.raises(PwdError, match="satellite, uav"):
        train(dataset, replace(QUICK, select_platform="plane"), tmp_path / "other")


def test_descriptions_that_exist_are_never_replaced(tmp_path, encoder, caplog):
    def texts():
        with Dataset.open(root) as dataset:
            return [sample.texts for sample in dataset.samples("train")]

    root = add_forests(tmp_path / "dataset", {"train": 2})
    build_text(root, seed=7)
    before = texts()
    add_forests(root, {"train": 1}, seed=1000)
    train(root, replace(QUICK, text=True, text_encoder=encoder), tmp_path / "run")
    assert "no description" in caplog.text
    assert texts()[:2] == before


def test_ste_leaves_the_dataset_alone(tmp_path, forest, caplog):
    caplog.set_level("INFO")
    train(forest, replace(QUICK, model="spw-fen", epochs=0.2), tmp_path / "run")
    assert "and 2 mosaics" in caplog.text
    with Dataset.open(forest) as dataset:
        assert len(dataset.samples("train")) == 9


def chosen(options, samples, tile=1000, gpu=False):
    return choose(options, samples, Imagery(tile, None, [], [], {"p95": 80}, [], [], []), 1, gpu=gpu)


def test_the_paper_presets_have_the_papers_settings():
    samples = [sample_with([[0, 0, 60, 60]])]
    network, recipe = chosen(TrainOptions(preset="paper"), samples)
    assert (network.backbone, network.scale, recipe.crop, network.one_to_one) == ("yolov10b", 0.64, 640, True)
    assert TrainOptions(preset="paper").uses("ppam")
    network, recipe = chosen(TrainOptions("spw-fen", "paper"), samples)
    assert (network.backbone, network.width, network.anchor_sizes) == ("resnet50.a1_in1k", 256, (16, 36, 78, 140))
    assert (recipe.epochs, recipe.batch, recipe.learning_rate, recipe.weight_decay) == (120, 4, 1e-4, 1e-4)
    assert (network.scale, recipe.crop, recipe.optimiser) == (1, 1024, "sgd")
    network, _ = chosen(TrainOptions("retinanet", "paper"), samples)
    assert (network.anchor_sizes, network.p2, network.pwca) == ((32, 64, 128, 256, 512), False, False)


def test_the_default_follows_the_crowns_and_the_amount_of_data():
    drone, satellite = sample_with([[0, 0, 200, 200]] * 30), sample_with([[0, 0, 20, 20]], platform="satellite")
    network, recipe = chosen(TrainOptions(), [drone])
    assert (network.scale < 0.2, recipe.minutes) == (True, 2)
    network, recipe = chosen(TrainOptions(), [drone] * 500 + [satellite])
    assert (network.scale > 1, recipe.minutes) == (True, 20)


@pytest.mark.parametrize("tile", [400, 608, 640, 1000])
def test_a_resized_tile_needs_no_padding(tile):
    for crown in (15, 45, 70, 130):
        network, _ = chosen(TrainOptions(), [sample_with([[0, 0, crown, crown]])], tile)
        assert rescale(torch.zeros(1, 1, tile, tile), network.scale).shape[3] % 32 == 0


def test_boxes_that_are_mostly_tall_are_not_given_quarter_turns():
    tall, wide = [0, 0, 40, 46], [0, 0, 46, 40]
    assert chosen(TrainOptions(), [sample_with([tall, wide])])[1].quarter_turns
    assert not chosen(TrainOptions(), [sample_with([tall, tall])])[1].quarter_turns


@pytest.mark.parametrize(("has_it", "precision"), [(True, torch.bfloat16), (False, torch.float32)])
def test_a_cpu_gets_bf16_only_if_the_processor_has_it(monkeypatch, has_it, precision):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: has_it)
    assert team.Team().precision(torch.device("cpu")) == precision
