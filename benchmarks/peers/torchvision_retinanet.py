"""torchvision's RetinaNet at its fastest: cached images, workers, bf16, channels last, fused AdamW, compiled parts."""

import json
import os
import time
from collections import defaultdict

import numpy as np
import torch
from torchvision import tv_tensors
from torchvision.io import decode_image
from torchvision.models.detection import retinanet_resnet50_fpn
from torchvision.transforms import v2
from trained import parser, write_detections, write_log

given = parser().parse_args()
gpu = given.device != "cpu"
flips = v2.Compose([v2.RandomHorizontalFlip(), v2.RandomVerticalFlip()])


def read(split):
    coco = json.loads((given.dataset / "annotations" / f"instances_{split}.json").read_bytes())
    classes, boxes = sorted(category["id"] for category in coco["categories"]), defaultdict(list)
    for box in coco["annotations"]:
        x, y, width, height = box["bbox"]
        boxes[box["image_id"]].append([x, y, x + width, y + height, classes.index(box["category_id"])])
    paths = {str(given.dataset / "images" / image["file_name"]): boxes[image["id"]] for image in coco["images"]}
    return {path: (decode_image(path), torch.tensor(rows).reshape(-1, 5)) for path, rows in paths.items()}, len(classes)


def collate(items):
    batch = []
    for image, rows in items:
        image, boxes = flips(image, tv_tensors.BoundingBoxes(rows[:, :4], format="xyxy", canvas_size=image.shape[1:]))
        batch.append((image, {"boxes": boxes.as_subclass(torch.Tensor).float(), "labels": rows[:, 4].long()}))
    return batch


def send(tensor):
    return tensor.to(given.device, non_blocking=True)


(train, classes), (val, _) = read("train"), read("val")
sizes = {"min_size": given.size, "max_size": given.size}
model = retinanet_resnet50_fpn(weights=None, weights_backbone=None, num_classes=classes, score_thresh=0.005, **sizes)
model.to(given.device, memory_format=torch.channels_last)
if given.compile:  # Its resizing, matching and losses have shapes that change with every batch.
    for part in (model.backbone, model.head):
        part.compile(mode=given.compile, dynamic=False)
torch.backends.cudnn.benchmark = True
workers = {"num_workers": min(8, os.cpu_count()), "persistent_workers": True, "pin_memory": True} if gpu else {}
loader = torch.utils.data.DataLoader(
    list(train.values()), given.batch, shuffle=True, drop_last=True, collate_fn=collate, **workers
)
optimiser = torch.optim.AdamW(model.parameters(), 1e-3, (0.9, 0.99), weight_decay=0.02, fused=True)
steps, ends = given.epochs * len(loader), []
schedule = torch.optim.lr_scheduler.LambdaLR(  # ours
    optimiser, lambda step: float(np.interp(step / steps, (0, 0.05, 0.3, 1), (0.02, 1, 1, 0.02)))
)
for _ in range(given.epochs):
    for batch in loader:
        optimiser.zero_grad()
        torch.compiler.cudagraph_mark_step_begin()
        targets = [{name: send(value) for name, value in target.items()} for _, target in batch]
        with torch.autocast("cuda", torch.bfloat16, enabled=gpu):
            losses = model([send(image) / 255 for image, _ in batch], targets)
        sum(losses.values()).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 10)
        optimiser.step()
        schedule.step()
        ends.append(time.perf_counter())

given.out.mkdir(parents=True, exist_ok=True)
write_log(given.out, ends)
with torch.no_grad(), torch.compiler.set_stance("force_eager"):
    found = {path: model.eval()([send(image) / 255])[0] for path, (image, _) in val.items()}
write_detections(given.out, {path: torch.column_stack(list(one.values())).tolist() for path, one in found.items()})
