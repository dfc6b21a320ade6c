from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from pwd_data.errors import UsageError
from pwd_models.architecture import YOLO_SCALES, Architecture
from pwd_models.detector import Detector
from pwd_models.network import Targets, build_network
from pwd_models.pixels import mean_colour, rescale
from pwd_models.spw_fen.pwca import PWCA
from pwd_models.suppression import suppress, without_twins
from pwd_models.training.phases import freeze, schedule

SCPA = Architecture("scpa-net", 2, "test_resnet", text_size=8, sce=True, ssrm=True)
YOLO = Architecture("scpa-net", 2, "yolov10n", one_to_one=True)
SPW = Architecture("spw-fen", 2, "test_resnet", width=16, p2=True, pwca=True, anchor_sizes=(8, 16, 32, 64))
RETINA = replace(SPW, p2=False, pwca=False, anchor_sizes=(32, 64, 128, 256, 512))
BOXES = torch.tensor([[[4.0, 8, 30, 40], [0, 0, 0, 0]], [[20, 20, 60, 50], [2, 40, 14, 52]]])
VALID = torch.tensor([[True, False], [True, True]])
TARGETS = Targets(BOXES, torch.tensor([[0, 0], [1, 0]]), VALID, cut=VALID & False)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("architecture", [SCPA, replace(SCPA, backbone="yolov10n", one_to_one=True), SPW, RETINA])
def test_every_parameter_gets_a_gradient(architecture):
    network = build_network(architecture)
    freeze(network, schedule("spw-fen", paper=False, ppam=False)[0], set())
    if architecture.text_size:
        network.text.prompt.normal_()
    # Large boxes too, so that the coarsest level is assigned some.
    large = torch.tensor([[[0.0, 0, 250, 240]], [[60, 60, 200, 190]]])
    boxes = torch.cat([BOXES, large, large.flip(0) * 0.4], 1)
    targets = Targets(boxes, torch.arange(8).view(2, 4) % 2, boxes[..., 2] > 0, cut=boxes[..., 2] < 0)
    optimiser, reached = torch.optim.Adam(network.parameters()), set()
    for _ in range(3):  # SCE's and ResNet's branches start at zero, and open with the first step.
        outputs = network(torch.rand(2, 3, 256, 256), torch.rand(2, 8))
        loss = network.detection_loss(outputs, targets) + (outputs.alignment.sum() if architecture.text_size else 0)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        learning = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        assert [name for name, weight in learning.items() if weight.grad is None] == []
        reached |= {name for name, weight in learning.items() if weight.grad.any()}
    # A level's box branch learns only from the boxes assigned to that level.
    assert {name for name in learning.keys() - reached if "cv2." not in name} == set()


@pytest.mark.parametrize("architecture", [SCPA, YOLO, SPW, RETINA])
def test_images_without_boxes_give_a_finite_loss(architecture):
    network = build_network(architecture)
    loss = network.detection_loss(network(torch.rand(2, 3, 64, 64)), TARGETS._replace(valid=TARGETS.valid & False))
    assert 0 < loss.item() < 100


@pytest.mark.parametrize(("architecture", "scores"), [(SCPA, "scores"), (SPW, "cls_logits")])
def test_a_crown_that_the_crop_has_cut_is_neither_tree_nor_background(architecture, scores):
    network = build_network(architecture)
    outputs = network(torch.rand(2, 3, 64, 64))
    loss = network.detection_loss(outputs, TARGETS._replace(valid=VALID & False, cut=VALID))
    (gradient,) = torch.autograd.grad(loss, outputs.heads[scores])
    assert (gradient >= 0).all()
    assert 0.1 < (gradient == 0).float().mean() < 0.5


@pytest.mark.parametrize("scale", YOLO_SCALES)
def test_all_yolov10_scales_take_the_modules(scale):
    architecture = replace(SCPA, backbone=scale, one_to_one=True)
    with torch.no_grad():
        boxes, scores = Detector(build_network(architecture), architecture).eval()(torch.zeros(1, 50, 64, 3).byte())
    assert (boxes.shape, scores.shape) == ((1, 84, 4), (1, 84, 2))


def test_with_the_switches_off_it_is_stock_yolov10_in_output_and_loss():
    network = build_network(YOLO)
    from ultralytics.utils.loss import E2EDetectLoss

    stock, images = network.body.stock, torch.rand(2, 3, 64, 96)
    stock.args = SimpleNamespace(box=7.5, cls=0.5, dfl=1.5)
    boxes = BOXES[TARGETS.valid]
    batch = {
        "batch_idx": torch.tensor([0, 1, 1]),
        "cls": torch.tensor([0, 1, 0]),
        "bboxes": torch.cat([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]], 1)
        / torch.tensor([96, 64] * 2),
    }
    theirs = E2EDetectLoss(stock)(stock(images), batch)[0].sum()
    assert network.detection_loss(network(images), TARGETS).item() == pytest.approx(theirs.item() / 2, rel=1e-5)

    network.eval().one_to_one = False
    corners, scores = network.decode(network(images))
    decoded = stock(images)[0].transpose(1, 2)
    torch.testing.assert_close((corners[..., :2] + corners[..., 2:]) / 2, decoded[..., :2], atol=1e-3, rtol=0)
    torch.testing.assert_close(corners[..., 2:] - corners[..., :2], decoded[..., 2:4], atol=1e-3, rtol=0)
    torch.testing.assert_close(scores, decoded[..., 4:])


def test_spw_fen_has_pwca_on_c2_and_c3_only_and_decodes_as_torchvision_does():
    network = build_network(SPW)
    assert [isinstance(lateral[-1], PWCA) for lateral in network.pyramid.inner_blocks] == [True, True, False, False]
    assert (network.strides, build_network(RETINA).strides) == ([4, 8, 16, 32], [8, 16, 32, 64, 128])
    outputs = network(torch.rand(1, 3, 64, 96))
    deltas = outputs.heads["bbox_regression"] = torch.randn_like(outputs.heads["bbox_regression"])
    expected = network.head.regression_head.box_coder.decode_single(deltas[0], network.anchors(outputs.levels))
    torch.testing.assert_close(network.decode(outputs)[0][0], expected, atol=1e-3, rtol=1e-4)


def test_label_text_reaches_the_detector_only_as_an_oracle():
    network, images, text = build_network(SCPA).eval(), torch.rand(1, 3, 64, 64), torch.rand(1, 8)
    plain = network(images).heads["scores"]
    assert torch.equal(network(images, text).heads["scores"], plain)
    assert not torch.equal(network(images, text, oracle=True).heads["scores"], plain)


def test_phases_freeze_pretrained_weights_but_never_random_ones():
    network = build_network(SCPA)
    first, _, last = schedule("scpa-net", paper=False, ppam=False)

    def frozen(phase, pretrained):
        freeze(network, phase, pretrained)
        return {name for name, weight in network.named_parameters() if not weight.requires_grad and "dfl" not in name}

    backbone = {name for name, _ in network.named_parameters() if ".backbone." in name}
    assert frozen(first, set()) == set()
    assert frozen(first, backbone) == backbone
    assert backbone < frozen(last, backbone)
    assert not any(name.startswith(("sce", "ssrm", "text", "body.head")) for name in frozen(last, backbone))
    assert not any(part.training for part in network.body.backbone.modules() if isinstance(part, nn.BatchNorm2d))


@pytest.mark.parametrize("architecture", [SCPA, SPW])
def test_flip_averaging_gives_the_same_trees_in_a_turned_image(architecture):
    architecture = replace(architecture, flips=True)
    detector, image = Detector(build_network(architecture), architecture).eval(), torch.randint(256, (1, 64, 96, 3))
    with torch.no_grad():
        (boxes, scores), (turned, turned_scores) = detector(image.byte()), detector(image.flip(1, 2).byte())
    back = torch.tensor([96, 64, 96, 64]) - turned[..., [2, 3, 0, 1]]
    torch.testing.assert_close(back.sort(1).values, boxes.sort(1).values, atol=1e-3, rtol=0)
    torch.testing.assert_close(turned_scores.sort(1).values, scores.sort(1).values)


@pytest.mark.parametrize("scale", [0.13, 0.25, 0.4, 0.5, 0.66, 1, 1.7])
def test_rescaling_moves_a_point_to_exactly_its_scaled_place(scale):
    ramp = (torch.arange(301.0) + 0.5).expand(1, 3, 40, 301)
    row = rescale(ramp, scale)[0, 0, 0]
    torch.testing.assert_close(row[2:-2] * scale, torch.arange(len(row))[2:-2] + 0.5, atol=1e-3, rtol=0)


def test_nodata_does_not_count_in_the_mean_colour():
    images = torch.zeros(2, 3, 16, 16)
    images[0, 1, :8] = 0.6
    assert mean_colour(images).flatten().tolist() == pytest.approx([0, 0.6, 0, 0, 0, 0])


def test_two_boxes_that_the_vote_draws_together_are_listed_once():
    boxes = np.array([[0, 0, 10, 10], [0, 4, 10, 14], *[[0, 2, 10, 12]] * 9, [30, 0, 40, 10]], np.float32)
    found = suppress(boxes, np.array([0.9, 0.8, *[0.7] * 9, 0.6])[:, None], 50, 50, 0.5)
    assert (found.scores.tolist(), without_twins(found).scores.tolist()) == ([0.9, 0.8, 0.6], [0.9, 0.6])


def test_suppression_keeps_neighbours_and_makes_one_tree_of_two_stages():
    boxes = np.array([[0, 0, 10, 10], [1, 0, 11, 10], [9, 0, 25, 10], [30, 0, 40, 10], [0, 12, 9, 20]], np.float32)
    scores = np.array([[0.6, 0.1], [0.1, 0.2], [0.0, 0.5], [0.9, 0.9], [0.1, 0.0]], np.float32)
    found = suppress(boxes, scores, 20, 20, 0.15)
    np.testing.assert_allclose(found.boxes, [[0.25, 0, 10.25, 10], [9, 0, 20, 10]], atol=1e-5)
    assert found.classes.tolist() == [0, 1]
    assert suppress(boxes, scores, 20, 20, 0.95).boxes.shape == (0, 4)


@pytest.mark.parametrize("name", ["resnet19", "resnet18.no_such_tag", "test_vit"])
def test_a_backbone_that_cannot_work_is_a_usage_error(name):
    with pytest.raises(UsageError, match=name):
        build_network(replace(SCPA, backbone=name))
