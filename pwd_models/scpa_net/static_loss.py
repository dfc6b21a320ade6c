"""YOLO's detection loss in tensors of fixed shapes, which can be compiled and captured.

Ultralytics picks out the cells that matter, so the host must wait for the device to learn how many there are. Here
every cell is worked on, and the others get a weight of 0. Value and gradient are the same.
"""

import torch
from torch import Tensor, nn

from pwd_models.network import Targets
from pwd_models.scpa_net.loss import GAINS
from pwd_models.yolo import bbox_iou

_EPSILON = 1e-9


def static_yolo_loss(
    bins: Tensor, logits: Tensor, centres: Tensor, cells: Tensor, targets: Targets, top: int, least_side: int
) -> Tensor:
    """The loss of a branch's `bins` (B, 64, N) and `logits` (B, classes, N).

    `centres` (N, 2) and `cells` (N, 1) are the cells' middles and sides in pixels.
    """
    log_chances = bins.transpose(1, 2).unflatten(2, (4, -1)).log_softmax(3)
    steps = torch.arange(log_chances.shape[3], device=bins.device)
    reach, points = (log_chances.exp() * steps).sum(3), centres / cells
    boxes = torch.cat([points - reach[..., :2], points + reach[..., 2:]], 2)  # in cells
    owners, weights = assign(logits.sigmoid(), boxes * cells, centres, targets, top, least_side)
    true = targets.boxes.gather(1, owners[..., None].expand(-1, -1, 4)) / cells

    is_class = targets.classes.gather(1, owners)[:, None] == torch.arange(logits.shape[1], device=bins.device)[:, None]
    by_class = nn.functional.binary_cross_entropy_with_logits(logits, is_class * weights[:, None], reduction="sum")
    by_overlap = 1 - bbox_iou(boxes, true, xywh=False, CIoU=True)[..., 0]
    wanted = torch.cat([points - true[..., :2], true[..., 2:] - points], 2).clamp(0, len(steps) - 1.01)
    shares = (1 - (wanted[..., None] - steps).abs()).clamp(min=0)  # The two bins around a distance share it.
    by_bins = -(shares * log_chances).sum(3).mean(2)
    by_box = ((GAINS.box * by_overlap + GAINS.dfl * by_bins) * weights).sum()
    return (GAINS.cls * by_class + by_box) / weights.sum().clamp(min=1)


@torch.no_grad()
def assign(
    scores: Tensor, boxes: Tensor, centres: Tensor, targets: Targets, top: int, least_side: int
) -> tuple[Tensor, Tensor]:
    """Task-aligned assignment: each cell's true box (B, N), and the score that it should have, 0 for background."""
    true = targets.boxes[:, :, None]
    middles, halves = (true[..., :2] + true[..., 2:]) / 2, (true[..., 2:] - true[..., :2]).clamp(min=least_side) / 2
    inside = ((centres > middles - halves) & (centres < middles + halves)).all(3) & targets.valid[..., None]
    overlaps = bbox_iou(true, boxes[:, None], xywh=False, CIoU=True)[..., 0].clamp(min=0) * inside  # (B, M, N)
    fitness = scores.gather(1, targets.classes[..., None].expand_as(overlaps)).sqrt() * overlaps**6
    chosen = torch.zeros_like(inside).scatter(2, fitness.topk(top).indices, True) & inside
    # A cell that several boxes chose goes to the one that it overlaps most.
    nearest = overlaps.argmax(1, keepdim=True) == torch.arange(true.shape[1], device=true.device)[:, None]
    chosen = torch.where(chosen.sum(1, keepdim=True) > 1, nearest, chosen)
    fitness = fitness * chosen
    best_overlaps = (overlaps * chosen).amax(2, keepdim=True)
    weights, owners = (fitness * best_overlaps / (fitness.amax(2, keepdim=True) + _EPSILON)).max(1)
    return owners, weights
