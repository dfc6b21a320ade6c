"""From a dataset to a tree list. Run build_dataset.py in the same folder first."""

import sys

import pwd_models

# Small, offline and quick. For real work, leave out all but the minutes.
minutes = float(sys.argv[1]) if len(sys.argv) > 1 else 2
options = pwd_models.TrainOptions(minutes=minutes, weights="none", text=False)
trained = pwd_models.train("dataset", options)
print(f"mAP50 on {trained.split}: {trained.map50:.2f}")

found = pwd_models.predict("survey/scene.tif", ["trees.csv"], trained.run, runtime="torch", overwrite=True)
print(f"{found.trees} suspected trees in trees.csv")
