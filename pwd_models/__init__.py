"""Train detectors of diseased trees on a pwd-data dataset, and score them."""
