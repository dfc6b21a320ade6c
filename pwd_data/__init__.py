"""Datasets for pine wilt detection from drone and satellite imagery. Each command of `pwd-data` is a function here."""

import lazy_loader

# The public names are in __init__.pyi. Each is imported on first use, so no command pays for another's libraries.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
