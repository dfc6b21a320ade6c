"""Text for crowns and images, over SCPA-Net's four attributes: discolouration, texture, wilting and boundary."""

from pwd_data.describing.building import TextResult, build_text
from pwd_data.describing.templates import save_templates

__all__ = ["TextResult", "build_text", "save_templates"]
