"""Bringing scenes and their labels into a dataset: what `tile` and `convert` share."""

from pwd_data.intake.adding import AddResult, SceneSummary, add_scenes
from pwd_data.intake.options import ImageOptions, Tiling

__all__ = ["AddResult", "ImageOptions", "SceneSummary", "Tiling", "add_scenes"]
