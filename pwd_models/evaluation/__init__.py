"""Scoring a run on a split of a dataset."""
