"""Bringing scenes and their labels into a dataset: what `tile` and `convert` share."""

from pwd_data.intake.adding import add_scenes
from pwd_data.intake.options import ImageOptions, Settings
from pwd_data.intake.results import AddResult, SceneSummary

__all__ = ["AddResult", "ImageOptions", "SceneSummary", "Settings", "add_scenes"]
