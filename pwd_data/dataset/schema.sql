-- Format version 1. `PRAGMA user_version` holds the version, and `PRAGMA application_id` is "PWDd".

CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL);  -- values are JSON

-- What each label name means. Rows are never deleted, so class ids do not shift.
CREATE TABLE names (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    label TEXT NOT NULL,
    class_name TEXT NOT NULL,
    stage TEXT,
    background INTEGER NOT NULL,
    class_id INTEGER  -- NULL for background
);

CREATE TABLE scenes (
    id INTEGER PRIMARY KEY,
    source TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL CHECK (kind IN ('tiled', 'whole', 'mosaic')),
    folder TEXT NOT NULL,  -- under images/
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    platform TEXT NOT NULL,
    gsd REAL,
    rendering TEXT NOT NULL,  -- JSON
    georeference TEXT,  -- JSON
    place TEXT CHECK (place IN ('earth', 'grid')),  -- footprints are longitude and latitude, or map units with no CRS
    accuracy REAL,  -- of the footprints, in metres or those map units
    given_split TEXT,
    ground TEXT,  -- what --group-by matched
    label_file TEXT,
    options TEXT,  -- JSON: how it was cut, for later commands that do not say
    digest TEXT,  -- of the source's content
    pixels_version TEXT,  -- changes when the images must be made again
    labels_version TEXT  -- changes with anything else; set once the command that added the scene has finished
);
CREATE INDEX scenes_by_digest ON scenes (digest);

CREATE TABLE images (
    id INTEGER PRIMARY KEY,
    scene_id INTEGER NOT NULL REFERENCES scenes ON DELETE CASCADE,
    file TEXT NOT NULL UNIQUE,  -- relative to images/
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    x NUMERIC NOT NULL,  -- the window, in the source's upright pixels
    y NUMERIC NOT NULL,
    window_width NUMERIC NOT NULL,
    window_height NUMERIC NOT NULL,
    footprint BLOB,  -- four corners as eight little-endian doubles
    checked INTEGER NOT NULL,
    split TEXT CHECK (split IN ('train', 'val', 'test', 'border')),  -- NULL until it is assigned
    caption TEXT
);
CREATE INDEX images_by_scene ON images (scene_id);

-- The descriptions of crowns. Many trees share one, and a row never changes.
CREATE TABLE texts (id INTEGER PRIMARY KEY, text TEXT NOT NULL UNIQUE);

-- One row for every source label, in the source's upright pixels.
CREATE TABLE labels (
    id INTEGER PRIMARY KEY,
    scene_id INTEGER NOT NULL REFERENCES scenes ON DELETE CASCADE,
    name_id INTEGER NOT NULL REFERENCES names,
    xmin REAL NOT NULL, ymin REAL NOT NULL, xmax REAL NOT NULL, ymax REAL NOT NULL,
    polygons TEXT,  -- JSON
    stage TEXT,  -- from the label's own flags; it overrides the name's
    grades TEXT,  -- from its pixels: a stage's index for each attribute, as in '0121'; '' if they have no colour
    estimated_stage TEXT,
    text_id INTEGER  -- in texts
);
CREATE INDEX labels_by_scene ON labels (scene_id);

CREATE TABLE left_out (
    scene_id INTEGER NOT NULL REFERENCES scenes ON DELETE CASCADE,
    name TEXT NOT NULL,
    reason TEXT NOT NULL
);
CREATE INDEX left_out_by_scene ON left_out (scene_id);

-- A label as one image shows it, in that image's pixels.
CREATE TABLE boxes (
    image_id INTEGER NOT NULL REFERENCES images ON DELETE CASCADE,
    label_id INTEGER NOT NULL REFERENCES labels ON DELETE CASCADE,
    xmin REAL NOT NULL, ymin REAL NOT NULL, xmax REAL NOT NULL, ymax REAL NOT NULL,
    visible REAL NOT NULL,
    polygons TEXT,
    PRIMARY KEY (image_id, label_id)
) WITHOUT ROWID;
CREATE INDEX boxes_by_label ON boxes (label_id);

-- Pairs of images that `check` found to show the same ground. They never go to two splits.
CREATE TABLE links (
    first_id INTEGER NOT NULL REFERENCES images ON DELETE CASCADE,
    second_id INTEGER NOT NULL REFERENCES images ON DELETE CASCADE,
    shared REAL NOT NULL,  -- the part of an image that the other shows, whichever is larger
    alignment BLOB NOT NULL,  -- from the first to the second, in shares of their sides: 2×3 little-endian doubles
    PRIMARY KEY (first_id, second_id)
) WITHOUT ROWID;
CREATE INDEX links_by_second ON links (second_id);

-- The images that a mosaic was made from. It is removed when one of them changes or leaves train.
CREATE TABLE ingredients (
    mosaic_id INTEGER NOT NULL REFERENCES scenes ON DELETE CASCADE,
    image_id INTEGER REFERENCES images ON DELETE SET NULL
);
CREATE INDEX ingredients_by_mosaic ON ingredients (mosaic_id);
CREATE INDEX ingredients_by_image ON ingredients (image_id);

-- The images that the YOLO and COCO views list.
CREATE VIEW listed AS SELECT * FROM images WHERE checked AND split IN ('train', 'val', 'test');

-- Images that left the store and whose files are still to be deleted, so that a killed command leaves none behind.
CREATE TABLE discarded (file TEXT PRIMARY KEY);
CREATE TRIGGER discard AFTER DELETE ON images BEGIN INSERT OR IGNORE INTO discarded VALUES (old.file); END;

-- The label that a mosaic's label is a shrunken copy of. The mosaic goes when that label does.
CREATE TABLE copies (label_id INTEGER PRIMARY KEY REFERENCES labels ON DELETE CASCADE, original_id INTEGER NOT NULL);

-- What a person saved for one image. A scene's labels are then its source's labels merged with these.
CREATE TABLE drawings (
    image_id INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE,
    sequence INTEGER NOT NULL,  -- where two drawings differ about a tree, the later one names it
    file TEXT NOT NULL,
    saw_existing INTEGER NOT NULL,  -- its author was shown the boxes that the image had
    content TEXT NOT NULL  -- JSON: labels in the image's pixels, and those left out
);

-- A scene's own labels and checked images, put by when its first drawing arrives.
CREATE TABLE source_labels (
    scene_id INTEGER PRIMARY KEY REFERENCES scenes ON DELETE CASCADE,
    content TEXT NOT NULL,  -- JSON: as in drawings, in the source's pixels
    checked TEXT NOT NULL  -- JSON: image ids
);

-- Small images around trees that a crew visited. They are only ever trained on.
CREATE TABLE chips (image_id INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE);

-- The images that a person is to look at next.
CREATE TABLE queue (image_id INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE);

-- What a model said about an image, in the image's pixels. It is never trained on as a target.
CREATE TABLE proposals (
    image_id INTEGER NOT NULL REFERENCES images ON DELETE CASCADE,
    name TEXT,  -- NULL for a doubt about an existing label
    xmin REAL NOT NULL, ymin REAL NOT NULL, xmax REAL NOT NULL, ymax REAL NOT NULL,
    note TEXT NOT NULL,
    answered INTEGER NOT NULL DEFAULT 0  -- the image was saved since; if the box is not in it, it is a hard negative
);
CREATE INDEX proposals_by_image ON proposals (image_id);

-- What was worked out for a block of 1,024 image ids, so that a change costs little however large the dataset is.
-- Any row may be deleted at any time. The triggers below delete those that a change outdates; whoever inserts or
-- deletes the boxes of an image deletes its block's rows.
CREATE TABLE cache (
    block INTEGER NOT NULL,
    kind TEXT NOT NULL,  -- boxes: as an array; yolo: its label files are right; coco: checksums of its lines
    content BLOB NOT NULL,
    UNIQUE (block, kind)
);
CREATE TRIGGER image_added AFTER INSERT ON images BEGIN DELETE FROM cache WHERE block = new.id >> 10; END;
CREATE TRIGGER image_removed AFTER DELETE ON images BEGIN DELETE FROM cache WHERE block = old.id >> 10; END;
CREATE TRIGGER image_changed AFTER UPDATE OF file, scene_id, width, height, x, y, window_width, window_height ON images
BEGIN DELETE FROM cache WHERE block = old.id >> 10; END;
CREATE TRIGGER listing_changed AFTER UPDATE OF checked, split, caption ON images
BEGIN DELETE FROM cache WHERE block = old.id >> 10 AND kind NOT IN ('boxes', 'yolo'); END;
CREATE TRIGGER scene_changed AFTER UPDATE OF source, platform, gsd ON scenes
BEGIN DELETE FROM cache WHERE block IN (SELECT id >> 10 FROM images WHERE scene_id = old.id); END;
CREATE TRIGGER label_changed AFTER UPDATE OF stage, estimated_stage, text_id ON labels
BEGIN
    DELETE FROM cache WHERE kind != 'yolo'
        AND block >= (SELECT min(image_id) >> 10 FROM boxes WHERE label_id = old.id)
        AND block <= (SELECT max(image_id) >> 10 FROM boxes WHERE label_id = old.id);
END;
CREATE TRIGGER name_changed AFTER UPDATE ON names
WHEN (old.class_name, old.stage, old.class_id) IS NOT (new.class_name, new.stage, new.class_id)
BEGIN DELETE FROM cache WHERE kind != 'yolo' OR old.class_id IS NOT new.class_id; END;
