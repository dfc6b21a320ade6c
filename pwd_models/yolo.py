"""The one place that imports Ultralytics, so that what its import does to the process can be undone.

Left alone it looks up hosts, writes a settings file, changes thread counts and print formats, and patches
`PIL.Image.open` so that a damaged image starts `pip install`.
"""

import os
import tempfile
from unittest import mock

import cv2
import numpy as np
import torch
from PIL import Image

_functions = Image.open, torch.save, cv2.imread, cv2.imwrite, cv2.imshow
_threads = cv2.getNumThreads()
_switches = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false", "ULTRALYTICS_SAFE_LOAD": "1"}

with (
    tempfile.TemporaryDirectory() as _settings,
    mock.patch.dict(os.environ, _switches, YOLO_CONFIG_DIR=_settings),
    np.printoptions(),
):
    from ultralytics.nn.modules import Conv, Detect
    from ultralytics.nn.tasks import DetectionModel, torch_safe_load
    from ultralytics.utils.loss import v8DetectionLoss
    from ultralytics.utils.metrics import bbox_iou

Image.open, torch.save, cv2.imread, cv2.imwrite, cv2.imshow = _functions
cv2.setNumThreads(_threads)
torch.set_printoptions(profile="default")

__all__ = ["Conv", "Detect", "DetectionModel", "bbox_iou", "torch_safe_load", "v8DetectionLoss"]
