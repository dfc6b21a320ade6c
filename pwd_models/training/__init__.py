"""One training loop for every model. Phases, PPAM and augmentation are its parts."""
