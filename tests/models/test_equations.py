"""The papers' modules against their equations, on values small enough to work by hand."""

import math

import numpy as np
import pytest
import torch
from torch import nn

from pwd_models.network import Outputs
from pwd_models.scpa_net.sce import SCE
from pwd_models.scpa_net.ssrm import SSRM, NodePicker, Relation
from pwd_models.scpa_net.text import TextBranch
from pwd_models.spw_fen.anchors import level_anchors
from pwd_models.spw_fen.pwca import PWCA, kernel_size
from pwd_models.suppression import Detections
from pwd_models.training.phases import schedule
from pwd_models.training.ppam import Retention, consolidation, difficulty, distillation, split_tasks

from .making import sample_with


def sigmoid(value):
    return 1 / (1 + np.exp(-np.asarray(value)))


def silu(value):
    return value * sigmoid(value)


def as_identity(*layers):
    for layer in layers:
        nn.init.eye_(layer.weight.view(len(layer.weight), -1))
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def test_sce_starts_as_the_identity():
    x = torch.randn(2, 32, 5, 5)
    assert torch.equal(SCE(32)(x), x)


def test_sce_follows_equations_1_to_6():
    sce = SCE(2).eval()
    as_identity(sce.adapt, sce.mlp[0], sce.mlp[2])
    sce.norm.weight.fill_(1)
    sce.spatial.weight.zero_()[0, :, 3, 3] = torch.tensor([1.0, 2.0])
    sce.spatial.bias.zero_()
    x = np.array([[1.0, 3.0], [2.0, 0.0]])  # two channels, two places
    adapted = silu(x)
    weighted = adapted * sigmoid(adapted.mean(1) + adapted.max(1))[:, None]
    expected = x + weighted * sigmoid(weighted.mean(0) + 2 * weighted.max(0))
    np.testing.assert_allclose(sce(torch.tensor(x).float().view(1, 2, 1, 2)).view(2, 2), expected, atol=1e-4)


def test_text_branch_follows_equations_7_to_11():
    branch = TextBranch(2, 2, [2], shared=2)
    as_identity(branch.text_projection, branch.visual_projection, *branch.text_gates, *branch.context_gates)
    branch.prompt[0] = torch.tensor([1.0, -1.0])
    features = torch.tensor([[2.0, 4.0], [3.0, 5.0]]).view(1, 2, 1, 2)  # means 3 and 4
    assert branch.alignment(features, torch.tensor([[7.0, 0.0]])).item() == pytest.approx(1 - 3 / 5)
    expected = np.array([[2, 4], [3, 5]]) * (1 + sigmoid([[3 + 1], [4 - 1]]))
    np.testing.assert_allclose(branch([features])[0].view(2, 2), expected, rtol=1e-6)
    assert torch.equal(branch([features], torch.zeros(1, 2))[0], branch([features])[0])
    assert branch.mean_cosine(torch.tensor([[1.0, 0.0], [3.0, 4.0]])) == pytest.approx(3 / 5)


def test_ssrm_picks_the_top_places_and_weights_them():
    picker = NodePicker(1, 1, count=2)
    as_identity(picker.projection, picker.score)
    best = silu(np.array([3.0, 2.0]))
    np.testing.assert_allclose(
        picker(torch.tensor([1.0, 3, 0, 2]).view(1, 1, 2, 2)).flatten(), best * sigmoid(best), 1e-6
    )


def test_ssrm_relation_is_an_attention_weighted_mean():
    relation = Relation(1)
    as_identity(relation.query, relation.message)
    message = relation(torch.tensor([[[math.log(3)]]]), torch.tensor([[[0.0], [1.0]]]))
    assert message.item() == pytest.approx(3 / 4)


def test_ssrm_follows_equations_17_to_23():
    def linear(*weights):
        layer = nn.Linear(len(weights), 1, bias=False)
        layer.weight[0] = torch.tensor(weights)
        return layer

    ssrm = SSRM(1, width=1)
    ssrm.confounder, ssrm.confounder_projection, ssrm.intervention = linear(2.0), linear(0.25), linear(3.0)
    ssrm.observation, ssrm.fusion = linear(1.0, 4.0), linear(1.0, 10.0)
    # z = 4, y_obs = 13, y_do = 3 * (5 - 1) = 12, e = 1
    assert ssrm.infer(torch.tensor([[5.0]]), torch.tensor([[2.0]])).item() == 12 + 10 * 1

    as_identity(ssrm.gate, ssrm.channel_bias)
    ssrm.infer = lambda target, context: torch.tensor([[22.0]])
    x = np.array([0.0, 1.0])
    result = ssrm(torch.tensor(x).float().view(1, 1, 1, 2)).flatten()
    np.testing.assert_allclose(result, x + 0.1 * sigmoid(x) * 22, rtol=1e-6)


def test_difficulty_follows_equation_24():
    sample = sample_with([[0, 0, 100, 100], [200, 200, 220, 220]], stages=("late", "early"))
    boxes = np.array([[0, 0, 100, 80], [0, 0, 100, 100], [200, 200, 220, 220]], float)
    found = Detections(boxes, np.array([[0.9], [0.8], [0.2]]))  # a hit, its duplicate, and one too unsure to count
    assert difficulty(sample, found) == pytest.approx(0.35 * 0.55 + 0.35 * 0.6 + 0.2 * 0.5 + 0.1 * 0.5 + 0.05)
    assert difficulty(sample, found[:0]) == pytest.approx(0.35 + 0.35 + 0.2 + 0.05 + 0.05)


def test_tasks_are_thirds_from_easy_to_hard_with_empty_images_spread():
    scores = np.array([0.9, np.nan, 0.1, 0.5, np.nan, 0.2, 0.8, 0.6, np.nan])
    assert split_tasks(scores) == [[2, 5, 1], [3, 7, 4], [6, 0, 8]]
    assert split_tasks(np.array([0.3, np.nan])) == [[0, 1], [0], [0]]


def test_distillation_and_ewc_follow_equations_27_and_28():
    ours = Outputs({}, [torch.tensor([1.0, 3.0])], torch.tensor([2.0]))
    theirs = Outputs({}, [torch.zeros(2)], torch.tensor([1.0]))
    assert distillation(ours, theirs).item() == (5 + 1) / 2
    now, before, fisher = ([torch.tensor(values)] for values in ([1.0, 5.0], [0.0, 2.0], [2.0, 0.5]))
    assert consolidation(now, before, fisher).item() == 2 * 1 + 0.5 * 9


def test_fisher_is_the_mean_of_squared_gradients_and_lambdas_start_at_a_tenth():
    network = nn.Linear(1, 1, bias=False)
    retention = Retention(network)
    with torch.enable_grad():
        retention.remember(network, (network(torch.tensor([x])).sum() for x in (3.0, -1.0)))
    assert retention.fisher[0].item() == (9 + 1) / 2

    network.weight += 1
    ours, theirs = Outputs({}, [], torch.tensor([2.0])), Outputs({}, [], torch.tensor([0.0]))

    def terms(settled):
        return [term.item() for term in retention(network, ours, theirs, torch.tensor(7.0), settled)]

    assert terms(settled=False) == [0, 0]
    assert terms(settled=True) == pytest.approx([0.7, 0.7])
    network.weight += 1
    assert terms(settled=True) == pytest.approx([0.7, 2.8])


def test_pwca_follows_equations_1_to_3():
    assert [kernel_size(channels) for channels in (64, 256, 2048)] == [3, 5, 7]
    pwca = PWCA(32)
    pwca.conv.weight[0, 0] = torch.tensor([0.0, 1.0, 0.5])
    x = torch.zeros(1, 32, 1, 2)
    x[0, 0, 0], x[0, 1, 0] = torch.tensor([1.0, 0.0]), torch.tensor([-1.0, -3.0])
    weight = sigmoid(1.5 * (1 + 0.5 * -1) + 0.5 * (0.5 + 0.5 * -2))
    assert pwca(x)[0, 0, 0].tolist() == pytest.approx([weight, 0])


def test_anchors_have_three_ratios_and_three_scales_on_the_exact_stride():
    anchors = level_anchors(torch.zeros(1, 1, 2, 3), stride=8, size=36).view(2, 3, 9, 4)
    width, height = (anchors[0, 0, :, 2:] - anchors[0, 0, :, :2]).T
    assert sorted((height / width).tolist()) == pytest.approx([0.5] * 3 + [1] * 3 + [2] * 3)
    assert (width * height).sqrt()[:3].tolist() == pytest.approx([36, 36 * 2 ** (1 / 3), 36 * 2 ** (2 / 3)])
    assert ((anchors[1, 2, 0, :2] + anchors[1, 2, 0, 2:]) / 2).tolist() == pytest.approx([16, 8])


def test_spw_fen_paper_rate_steps_at_epochs_80_and_110():
    (phase,) = schedule("spw-fen", paper=True, ppam=False)
    assert [phase.rate(epoch / 120) for epoch in (0, 79, 81, 109, 111)] == pytest.approx([1, 1, 0.1, 0.1, 0.01])
