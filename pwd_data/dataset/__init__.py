"""The dataset folder: a SQLite store, and the YOLO and COCO views written from it."""

from pwd_data.dataset.records import BORDER, SPLITS, Sample, SceneRecord
from pwd_data.dataset.store import Dataset

__all__ = ["BORDER", "SPLITS", "Dataset", "Sample", "SceneRecord"]
