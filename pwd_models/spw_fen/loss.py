"""RetinaNet's loss: torchvision's own, and the same in tensors of fixed shapes, which can be compiled and captured."""

import torch
from torch import Tensor
from torchvision.models.detection._utils import Matcher
from torchvision.models.detection.retinanet import RetinaNetHead
from torchvision.ops import box_iou, sigmoid_focal_loss

from pwd_models.network import Targets

_TREE_IOU, _BACKGROUND_IOU = 0.5, 0.4


def retina_loss(head: RetinaNetHead, heads: dict[str, Tensor], anchors: Tensor, targets: Targets) -> Tensor:
    matcher = Matcher(_TREE_IOU, _BACKGROUND_IOU, allow_low_quality_matches=True)
    unmatched = torch.full((len(anchors),), Matcher.BELOW_LOW_THRESHOLD, device=anchors.device)
    ignored = targets.ignored(_middles(anchors))
    truths, matches = [], []
    for boxes, classes, valid, skip in zip(targets.boxes, targets.classes, targets.valid, ignored, strict=True):
        truths.append({"boxes": boxes[valid], "labels": classes[valid]})
        matched = matcher(box_iou(boxes[valid], anchors)) if valid.any() else unmatched
        matches.append(matched.masked_fill(skip & (matched < 0), Matcher.BETWEEN_THRESHOLDS))
    terms = head.compute_loss(truths, heads, [anchors] * len(truths), matches)
    loss: Tensor = terms["classification"] + terms["bbox_regression"]
    return loss


def static_retina_loss(heads: dict[str, Tensor], anchors: Tensor, targets: Targets) -> Tensor:
    """Works on all images and anchors at once, and weights by 0 what torchvision picks out and leaves."""
    true, valid = targets.boxes[:, :, None], targets.valid[..., None]
    common = (true[..., 2:].minimum(anchors[:, 2:]) - true[..., :2].maximum(anchors[:, :2])).clamp(min=0).prod(3)
    overlaps = common / (_sides(true).prod(3) + _sides(anchors).prod(1) - common) * valid  # (B, M, N)
    best, owners = overlaps.max(1)
    # Each box also gets its best anchors, however poor they are.
    is_tree = (best >= _TREE_IOU) | ((overlaps == overlaps.amax(2, keepdim=True)) & valid).any(1)
    counts = is_tree | ((best < _BACKGROUND_IOU) & ~targets.ignored(_middles(anchors)))

    logits = heads["cls_logits"]
    is_class = targets.classes.gather(1, owners)[..., None] == torch.arange(logits.shape[2], device=logits.device)
    by_class = sigmoid_focal_loss(logits, (is_class & is_tree[..., None]).float()).sum(2) * counts
    # Background is given its own anchor, since padding has no logarithm.
    boxes = torch.where(is_tree[..., None], targets.boxes.gather(1, owners[..., None].expand(-1, -1, 4)), anchors)
    shifts = (_middles(boxes) - _middles(anchors)) / _sides(anchors)
    wanted = torch.cat([shifts, (_sides(boxes) / _sides(anchors)).log()], 2)
    by_box = (heads["bbox_regression"] - wanted).abs().sum(2) * is_tree
    loss: Tensor = ((by_class + by_box).sum(1) / is_tree.sum(1).clamp(min=1)).mean()
    return loss


def _middles(boxes: Tensor) -> Tensor:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def _sides(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]
