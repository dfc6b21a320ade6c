import shutil

import pytest

from pwd_data.dataset import Dataset
from pwd_data.reporting import charts, galleries, maps, report
from pwd_data.sampling import paint_forest, write_scene

MARKUP = '<b id="made">{{ 7*7 }}</b> 病树'


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser, here):
    """Writes the report, moves it away from its dataset and opens it, making sure that it is whole and offline."""

    def open_report():
        file = report().file.rename(here / "sent.html")
        page, requests = browser.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        for width in (390, 1200):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    return open_report


def test_a_tiled_scene_has_its_counts_map_and_crowns(pwd_data, here, forest, opened):
    write_scene(here / "scene.tif", forest)
    pwd_data("tile", "scene.tif", "--size", "256", "--overlap", "64")
    pwd_data("build-text")
    counted = pwd_data("stats", "--json").json
    page = opened()
    assert "No leak" in page.inner_text(".verdict")
    total = page.locator("#counts tfoot").first.locator("td").all_inner_texts()
    assert (int(total[0]), int(total[3])) == (counted["images"], counted["boxes"])
    assert page.locator("#crowns h3").count() == 4
    assert "late-stage" in page.locator("#crowns .cards").nth(2).inner_text()

    # Each tile's centre lies in the drawn area of its own split, and of no other.
    scale = float(page.get_attribute(".map svg", "viewBox").split()[2]) / 1920
    with Dataset.open() as store:
        for sample in store.samples():
            x, y, width, height = sample.window
            under = page.eval_on_selector_all(
                ".map .area",
                "(areas, [x, y]) => areas.filter(a => a.isPointInFill(new DOMPoint(x, y))).map(a => a.classList[1])",
                [(x + width / 2) * scale, (y + height / 2) * scale],
            )
            assert under == [sample.split]
    assert page.inner_text(".scale") == "20 m"
    assert page.locator(".scale").bounding_box()["width"] / page.locator(".map img").bounding_box()["width"] == (
        pytest.approx(20 / 192, abs=0.002)
    )


def test_findings_have_pictures_and_names_stay_text(pwd_data, photo, stands, forest, here, opened):
    photo("train/a & b", forest.rgb[:480, :480], (MARKUP, (100, 100, 140, 140)), (MARKUP, (200, 200, 201, 201)))
    photo("val/c", forest.rgb[:480, 384:864], (MARKUP, (100, 100, 140, 140)))
    stands("train", 1, name=MARKUP)
    pwd_data("convert", "source")
    (here / "dataset/images/source/100.jpg").unlink()
    page = opened()
    assert "The splits leak" in page.inner_text(".verdict") and "2 other faults" in page.inner_text(".verdict")
    assert page.locator("#made").count() == 0 and MARKUP in page.inner_text("#charts")
    assert "a & b.jpg" in page.inner_text(".leak") and "20% is shared" in page.inner_text(".leak")
    strips = page.eval_on_selector_all(".leak .shared", "paths => paths.map(p => [p.getBBox().x, p.getBBox().width])")
    assert strips == [pytest.approx([336, 84], abs=4), pytest.approx([0, 84], abs=4)]
    assert page.locator("#findings .cards img").count() == 1 and "source/100.jpg" in page.inner_text("#findings ul")


def test_a_leak_by_position_is_outlined(pwd_data, here):
    for split, west in (("train", 111.3), ("val", 111.30025)):  # 24 m apart, and 32 m wide
        write_scene(here / "source" / split / f"{split}.tif", paint_forest(320, 320, crowns=3), (west, 30.6))
    pwd_data("convert", "source")
    with Dataset.open() as store:
        first, second = galleries._outlines_by_position(*store.samples())
    assert (first[:, 0].min(), second[:, 0].max()) == pytest.approx((0.75, 0.25), abs=0.01)
    assert report().leaks == 1


def test_unlabelled_tiles_give_a_page_too(pwd_data, photo, forest, opened):
    photo("unseen", forest.rgb[:700, :1300], checked=False)
    pwd_data("tile", "source")
    page = opened()
    assert "not labelled yet" in page.inner_text(".map") and page.locator("#charts").count() == 0


def test_the_page_does_not_grow_with_the_dataset(pwd_data, here, photo, forest, monkeypatch):
    for number in range(8):
        labels = [(f"kind {n}", (4 * n, 10, 4 * n + 1, 30)) for n in range(30)]
        photo(f"{('train', 'val')[number % 2]}/{number}", forest.rgb[:128, 128 * number :][:, :128], *labels)
        write_scene(here / f"sites/{number}.tif", paint_forest(64, 64, number), (111.0 + number, 30.0))
    pwd_data("convert", "source", "sites")
    monkeypatch.setattr(charts, "_MAX_CELLS", 6)
    page = report().file.read_text(encoding="utf-8")
    assert page.count('class="map"') == maps.MAX_MAPS and "11 others" in page and "12 of 240" in page
    assert page.count("<img") <= maps.MAX_MAPS + 2 * galleries.SHOWN + 5 and page.count("<i ") == 4


def test_only_a_report_is_replaced_unasked(pwd_data, stands, here):
    stands("train", 1)
    pwd_data("convert", "source")
    first = report().file.read_bytes()
    assert report().file.read_bytes() == first
    (here / "mine.html").write_text("mine")
    pwd_data("report", "-o", "mine.html", code=1)
    assert (here / "mine.html").read_text() == "mine"
    pwd_data("report", "-o", "mine.html", "--overwrite")
    assert (here / "mine.html").read_bytes() == first
