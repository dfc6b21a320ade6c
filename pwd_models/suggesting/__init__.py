"""Pointing a person at the tiles and labels that are most worth their time."""

from pwd_models.suggesting.opinions import Doubt, second_opinion
from pwd_models.suggesting.tiles import SuggestResult, suggest

__all__ = ["Doubt", "SuggestResult", "second_opinion", "suggest"]
