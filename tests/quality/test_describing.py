import json

import numpy as np
import pytest

from pwd_data.dataset import Dataset
from pwd_data.describing import build_text
from pwd_data.describing.appearance import grade_crown
from pwd_data.describing.templates import load_templates
from pwd_data.errors import InputError
from pwd_data.sampling import paint_forest
from pwd_data.stages import STAGES


def samples(dataset="dataset"):
    with Dataset.open(dataset) as store:
        return {sample.file: sample for sample in store.all_samples()}


def words(dataset="dataset"):
    return {file: (sample.caption, sample.texts) for file, sample in samples(dataset).items()}


def test_stated_stages_choose_the_phrases_without_reading_pixels(pwd_data, stands, here):
    stands("train", 4)
    pwd_data("convert", "source")
    for image in (here / "dataset/images").rglob("*.jpg"):
        image.write_bytes(b"")
    result = pwd_data("build-text", "--json").json
    assert result["stated"] == dict.fromkeys(STAGES, 4) and not any(result["estimated"].values())
    wordings = load_templates().wordings
    for sample in samples().values():
        assert "1 early-stage, 1 middle-stage, 1 late-stage" in sample.caption
        for stage, text in zip(sample.stages, sample.texts, strict=True):
            for attribute in ("discolouration", "texture", "wilting", "boundary"):
                assert any(phrase in text for phrase in wordings[f"stages.{stage}.{attribute}"])
    captions = json.loads((here / "dataset/annotations/captions_train.json").read_text())["annotations"]
    assert {caption["caption"] for caption in captions} == {sample.caption for sample in samples().values()}


def test_missing_stages_are_estimated_and_marked_and_a_tree_has_one_text(pwd_data, photo, forest):
    photo("stand", forest.rgb, *(("sick", crown.box) for crown in forest.crowns))
    pwd_data("tile", "source")
    build_text()
    seen = {}
    for sample in samples().values():
        assert all(sample.estimated) and all("probably" in text for text in sample.texts)
        for label_id, *told in zip(sample.label_ids, sample.stages, sample.texts, strict=True):
            assert seen.setdefault(label_id, told) == told
    assert [seen[label_id][0] for label_id in sorted(seen)] == [crown.name for crown in forest.crowns]

    pwd_data("classes", "--stage", "sick=late")
    assert build_text().stated["late"] == len(forest.crowns)
    assert not any("probably" in text for sample in samples().values() for text in sample.texts)


def test_text_depends_on_the_seed_and_not_on_other_data(pwd_data, stands):
    stands("a", 3)
    stands("b", 3, seed=200, name="sick")
    pwd_data("convert", "source/b", "-d", "alone")
    pwd_data("convert", "source/a")
    pwd_data("convert", "source/b")
    build_text("alone"), build_text()
    assert words("alone").items() < words().items()
    before = words()
    build_text(seed=1)
    assert words() != before
    build_text()
    assert words() == before


def test_only_a_checked_image_is_called_empty(pwd_data, photo):
    photo("healthy", paint_forest(200, 200, 1, 0).rgb, ("Notree", (10, 10, 60, 60)))
    photo("unseen", paint_forest(200, 200, 2).rgb, checked=False)
    pwd_data("tile", "source")
    assert build_text().captions == 1
    healthy, unseen = (caption for _, (caption, _) in sorted(words().items()))
    assert " no " in healthy and unseen is None


def test_a_caption_counts_targets_and_quotes_the_largest(pwd_data, photo, forest):
    labels = (
        ("early", (0, 0, 30, 30)),
        ("late", (40, 0, 90, 50)),
        ("Notree", (0, 60, 190, 190)),
        ("early", (99, 0, 120, 20)),
    )
    photo("a", forest.rgb[:200, :200], *labels)
    pwd_data("convert", "source", "--platform", "satellite")
    build_text()
    ((caption, texts),) = words().values()
    assert caption.startswith("Satellite") and caption.endswith(f": 2 early-stage, 1 late-stage. {texts[1]}")


def test_a_grey_image_gives_no_stage(pwd_data, photo, forest):
    photo("pan", forest.rgb[:300, :300, [1, 1, 1]], ("sick", (50, 50, 90, 90)))
    pwd_data("convert", "source")
    assert build_text().without_colour == 1
    (sample,) = samples().values()
    assert sample.stages == (None,) and "unknown stage" in sample.texts[0]


def test_swapped_colours_are_pointed_out(pwd_data, photo, forest):
    photo("bgr", forest.rgb[..., ::-1], *(("sick", crown.box) for crown in forest.crowns))
    pwd_data("convert", "source")
    assert "red and blue may be swapped" in pwd_data("build-text").err


def test_an_unreadable_image_is_named_and_the_others_are_described(pwd_data, stands, here):
    stands("a", 2, name="sick")
    pwd_data("convert", "source")
    (here / "dataset/images/a/100.jpg").write_bytes(b"no")
    assert "100.jpg" in pwd_data("build-text", code=1).err
    assert words()["a/100.jpg"][0] is None and all(words()["a/101.jpg"][1])


@pytest.mark.parametrize("box", [(0, 0, 64, 64), (0, 0, 0.3, 0.3), (63.5, 63.9, 64, 64), (20, 0, 21, 64)])
def test_any_box_in_the_image_can_be_graded(box):
    assert grade_crown(np.full((64, 64, 3), (170, 90, 50), np.uint8), np.array(box, float)).grades[0] == 1


def test_a_users_file_replaces_the_entries_that_it_has(pwd_data, stands, here):
    stands("a", 1, name="late")
    pwd_data("convert", "source")
    text = 'crown: "松树：{discolouration}"\r\nStages:\r\n  late:\r\n    discoloration: [灰白]\r\n'
    (here / "mine.yaml").write_bytes(text.encode("utf-8-sig"))
    pwd_data("build-text", "--templates", "mine.yaml")
    assert words()["a/100.jpg"][1] == ("松树：灰白",) * 3


def test_the_stock_file_can_be_copied_but_not_over_another(pwd_data, here):
    pwd_data("build-text", "--save-templates", "copy.yaml")
    assert load_templates("copy.yaml") == load_templates()
    (here / "copy.yaml").write_text("crown: mine")
    pwd_data("build-text", "--save-templates", "copy.yaml", code=1)
    assert (here / "copy.yaml").read_text() == "crown: mine"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "must hold entries"),
        (b"crown: [a", "not valid YAML"),
        pytest.param(b"#" * 2**20 + b"\n", "limit of 1 MB", id="too large"),
        (b"crwon: a", "`crwon`"),
        (b"crown: {stage}", "must be a text"),
        (b"crown: []", "must be a text"),
        (b"crown: a {size}", "unknown placeholder"),
        (b"crown: a {stage.upper}", "unknown placeholder"),
        (b"crown: a {stage:9999}", "unknown placeholder"),
        (b"crown: a {stage", "unpaired brace"),
        ("crown: 松树".encode("gbk"), "not UTF-8"),
    ],
)
def test_a_faulty_template_file_names_its_fault(here, content, cause):
    (here / "t.yaml").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load_templates("t.yaml")
