"""Giving ground, never single tiles, to train, val and test."""

from pwd_data.splitting.command import SplitResult, split

__all__ = ["SplitResult", "split"]
