"""The annotation loop: offering images to a person, and taking in what was saved."""
