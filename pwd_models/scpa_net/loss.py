"""YOLO's own detection loss, fed with padded targets."""

from types import SimpleNamespace

import torch
from torch import Tensor
from torchvision.ops import box_convert

from pwd_models.network import Targets
from pwd_models.yolo import Detect, v8DetectionLoss

GAINS = SimpleNamespace(box=7.5, cls=0.5, dfl=1.5)


def yolo_loss(head: Detect, boxes: Tensor, scores: Tensor, levels: list[Tensor], targets: Targets, top: int) -> Tensor:
    """The loss of one branch of the head, which is assigned the `top` best cells of each true box."""
    criterion = v8DetectionLoss(SimpleNamespace(args=GAINS, model=[head], parameters=head.parameters), top)
    height, width = (side * int(head.stride[0]) for side in levels[0].shape[2:])
    size = torch.tensor([width, height, width, height], device=boxes.device)
    batch = {
        "batch_idx": targets.valid.nonzero()[:, 0],  # Ascending: Ultralytics loses boxes in any other order.
        "cls": targets.classes[targets.valid],
        "bboxes": box_convert(targets.boxes[targets.valid], "xyxy", "cxcywh") / size,
    }
    terms, _ = criterion({"boxes": boxes, "scores": scores, "feats": levels}, batch)
    loss: Tensor = terms.sum() / len(boxes)  # Ultralytics multiplies by the batch size, which would rescale every λ.
    return loss
