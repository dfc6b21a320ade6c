import pytest
import torch

from pwd_data.errors import UsageError
from pwd_models.training.budget import Budget
from pwd_models.training.team import Team

from .making import log_rows, weights
from .teamwork import check_teamwork


def test_two_processes_under_torchrun_train_one_run_through_every_phase(tmp_path, forest):
    whole, resumed, _ = check_teamwork(tmp_path, forest, "--device", "cpu", "--epochs", "9", "--no-text")
    rows = log_rows(tmp_path / whole["run"])
    assert len({row["phase"] for row in rows}) == 6
    assert all(float(rows[-1][term]) > 0 for term in ("detection", "replay", "distillation", "ewc"))
    assert (whole["images"], whole["epochs"]) == (3, pytest.approx(9, rel=0.06))
    assert weights(tmp_path / resumed["run"]) == weights(tmp_path / whole["run"])


def test_a_run_goes_on_with_another_number_of_processes():
    budget = Budget(10, None)
    for processes, done in ((4, 0.4), (1, 0.5), (4, 0.9), (4, 1)):
        budget.advance(processes, 1, 0)
        assert budget.done == done


def test_each_process_takes_its_own_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert [str(Team(3, 4).device(name)) for name in ("auto", "cuda", "cpu")] == ["cuda:1", "cuda:1", "cpu"]
    with pytest.raises(UsageError, match="CUDA_VISIBLE_DEVICES"):
        Team(3, 4).device("cuda:0")
