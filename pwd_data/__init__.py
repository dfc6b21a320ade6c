"""Datasets for pine wilt detection from drone and satellite imagery."""
