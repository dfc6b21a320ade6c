"""Small Target Expansion (STE; SPW-FEN, section 2.3.3): four shrunken training images in one."""

from pwd_data.expanding.mosaics import PAPER_SHRINK, Mosaic, plan_mosaics
from pwd_data.expanding.storing import ExpandResult, expand

__all__ = ["PAPER_SHRINK", "ExpandResult", "Mosaic", "expand", "plan_mosaics"]
