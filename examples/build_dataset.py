"""From a survey to a checked dataset. Run it in an empty folder."""

import pwd_data

pwd_data.sample("survey")
added = pwd_data.tile("survey", empty=0.5)
for problem in added.problems:
    print(problem)
print(f"{added.labels.kept} of {added.labels.total} labels are targets in the dataset")

pwd_data.build_text()
with pwd_data.Dataset.open() as dataset:
    tile = next(sample for sample in dataset.samples("val") if len(sample.boxes))
print(tile.file, tile.boxes[0].round(), tile.stages[0], tile.texts[0])
