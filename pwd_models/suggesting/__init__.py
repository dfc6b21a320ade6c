"""Pointing a person at the tiles and labels that are most worth their time."""

from pwd_models.suggesting.opinions import Doubt, SecondOpinion, second_opinion
from pwd_models.suggesting.tiles import SuggestResult, suggest

__all__ = ["Doubt", "SecondOpinion", "SuggestResult", "second_opinion", "suggest"]
