"""Generated forests with known crowns. They exercise the toolkit and say nothing about accuracy on real trees."""

from pwd_data.sampling.forest import Forest, paint_forest
from pwd_data.sampling.survey import SampleResult, sample, write_photo, write_scene

__all__ = ["Forest", "SampleResult", "paint_forest", "sample", "write_photo", "write_scene"]
