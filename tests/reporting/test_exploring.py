"""The audit's page, driven in Chromium as a reader would drive it."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browsing import downloaded, exported, opened
from PIL import Image
from scenes import scenes

import featrace
from featrace import plant
from featrace.reporting.pages.audit import browser as browser_data
from featrace.reporting.render import render_html

CLASSES = ("</script><b>", "=1+1", "חתול 2")
FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Most of the last class has a white square, at 8 to 24 px of 64 across and 4 to 12 down."""
    folder = tmp_path_factory.mktemp("exploring")
    pixels, labels = scenes((70, 70, 70), signal=2)
    pixels[plant.choose(labels, 2, 0.8), :, 4:12, 4:12] = 255
    files = [f'=<i>&amp;, "{index}" שלום.png' for index in range(len(labels))]
    for file, image in zip(files, pixels, strict=True):
        Image.fromarray(image.repeat(2, axis=2).transpose(1, 2, 0)).save(folder / file)
    table = pd.DataFrame({"file": files, "label": np.array(CLASSES)[labels]})
    table.to_csv(folder / "labels.csv", index=False)
    out = tmp_path_factory.mktemp("run")
    return featrace.audit(folder, epochs=4, remedies=["none"], out=out)


@pytest.fixture
def page(chromium, run):
    with opened(chromium, run.path / "report.html") as own:
        yield own


def redrawn(run, tmp_path, **tables):
    path = tmp_path / "report.html"
    path.write_text(render_html(featrace.Run(run.summary, run.tables | tables, run.arrays)))
    return path


@pytest.mark.parametrize("width", [1280, 375])
def test_the_first_screen_has_the_finding_without_script(chromium, run, width):
    options = {"java_script_enabled": False, "viewport": {"width": width, "height": 700}}
    with opened(chromium, run.path / "report.html", **options) as page:
        card = page.locator(".finding").first
        box, finding = card.bounding_box(), run["findings"][0]
        assert box["y"] + box["height"] < 700 and box["x"] + box["width"] <= width
        assert all(finding[key] in card.inner_text() for key in ("title", "cost", "action"))
        assert page.locator(".evidence img").first.is_visible()
        assert not page.locator("#export").is_visible()


def test_two_clicks_enlarge_a_carrier_with_a_box_on_its_mark(page):
    page.get_by_text("See the evidence").first.click()
    tile = page.locator(".evidence .tile").first
    tile.click()
    facts = page.inner_text("#viewer .facts")
    assert (
        tile.get_attribute("title") in facts and CLASSES[2] in facts and "64 \u00d7 32 px" in facts
    )
    frame, box = (page.locator(f"#viewer .{part}").bounding_box() for part in ("frame", "box"))
    assert frame["width"] > 500 and frame["width"] == pytest.approx(2 * frame["height"], abs=2)
    left, top = ((box[axis] - frame[axis]) * 64 / frame["width"] for axis in "xy")
    sides = [box[side] * 64 / frame["width"] for side in ("width", "height")]
    np.testing.assert_allclose([left, top, *sides], [8, 4, 16, 8], atol=4.5)
    page.uncheck("#viewer-overlay")
    assert not page.locator("#viewer .box").is_visible()


def test_the_keyboard_opens_steps_and_closes(page):
    tiles = page.locator(".evidence .tile")
    tiles.first.focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    for key, place in (("ArrowRight", 2), ("ArrowLeft", 1), ("ArrowLeft", 0)):
        page.keyboard.press(key)
        assert tiles.nth(place).get_attribute("title") in page.inner_text("#viewer .facts")
    page.keyboard.press("Escape")
    assert not page.locator("#viewer").is_visible()
    assert tiles.nth(1).evaluate("tile => tile === document.activeElement")


def test_filters_select_what_the_tables_say_and_export_it_safely(page, run):
    answers = run.tables["predictions"]
    wrong = answers[(answers["label"] == "=1+1") & (answers["predicted"] != answers["label"])]
    page.select_option("[name=label]", label="=1+1")
    assert page.inner_text("#status").startswith("70 of 210")
    page.select_option("[name=split]", "held_out")
    assert len(exported(page)) == (answers["label"] == "=1+1").sum()
    page.select_option("[name=answer]", "right")
    table = exported(page)
    assert {*table["label"]} == {*table["predicted"]} == {"'=1+1"}
    assert len(table) == (answers["label"] == "=1+1").sum() - len(wrong)

    page.locator(".evidence [data-browse]").first.click()
    members = run.tables["finding_samples"].query("finding == @run['findings'][0]['id']")
    table = exported(page)
    assert {*table["file"]} == {*("'" + members["file"])} and CLASSES[2] in {*table["label"]}
    np.testing.assert_allclose(table["score"], np.sort(members["score"])[::-1], rtol=1e-3)
    page.click("#reset")
    page.select_option("[name=sort]", "-score")
    scores = exported(page)["score"][: len(answers)]
    assert scores.is_monotonic_increasing and scores.nunique() > 1
    page.fill("[name=text]", '"17"')
    assert page.locator("#listed .tile").count() == 1


def test_a_cell_of_the_confusion_matrix_lists_its_samples(page, run):
    answers = run.tables["predictions"]
    counts = pd.crosstab(answers["label"], answers["predicted"]).to_numpy().ravel()
    cells = page.locator(".confusion .count")
    assert [int(text) for text in cells.all_inner_texts()] == counts[counts > 0].tolist()
    cells.first.click()
    assert page.locator("#listed .tile").count() == int(cells.first.inner_text())


def test_pages_go_through_every_sample_once(page):
    seen = []
    while True:
        seen += page.eval_on_selector_all("#listed .tile", "all => all.map(tile => tile.title)")
        if page.is_disabled("#page-on"):
            break
        page.dispatch_event("#page-on", "click")
    assert len(seen) == len(set(seen)) == 210


def test_names_stay_text_and_a_right_to_left_one_stays_in_its_place(page):
    assert all(name in page.inner_text("main") for name in CLASSES)
    assert page.locator("main i").count() == 0 and page.locator("script").count() == 2
    name = page.locator(".finding h3 bdi").first
    assert name.inner_text() == CLASSES[2]
    assert name.evaluate("name => getComputedStyle(name).direction") == "rtl"


def test_a_figure_is_saved_from_the_page(page):
    buttons = page.locator("figcaption button:visible")
    assert b"<svg" in downloaded(page, buttons.nth(0))
    assert np.ptp(np.asarray(Image.open(io.BytesIO(downloaded(page, buttons.nth(1)))))) > 0


def test_pairs_and_the_subjects_mask_are_drawn(chromium, run, tmp_path):
    section, row = run["findings"][0]["id"], int(run.tables["galleries"]["row"].iloc[-1])
    galleries = pd.DataFrame({"section": [section], "title": "", "row": 0, "partner": row})
    mask = np.where(np.arange(256) % 16 < 8, 255, 0).astype(np.uint8).tobytes()
    thumbnails = run.tables["thumbnails"].assign(mask=mask)
    path = redrawn(run, tmp_path, galleries=galleries, thumbnails=thumbnails)
    with opened(chromium, path) as page:
        assert page.locator(".pair .tile img").count() == 2
        page.locator(".pair .tile").first.click()
        page.check("#viewer-overlay")
        canvas = page.locator("#viewer canvas").first
        row = canvas.evaluate("c => [...c.getContext('2d').getImageData(0, 9, c.width, 1).data]")
        line = np.flatnonzero(row[3::4]) / len(row[3::4])
        assert canvas.is_visible() and len(line) and np.abs(line - 0.5).max() < 0.03


def test_a_page_that_is_full_says_that_it_shows_a_sample(chromium, run, tmp_path, monkeypatch):
    monkeypatch.setattr(browser_data, "_MOST_FOR_ROWS", 8_000)
    thumbnails = run.tables["thumbnails"].query("large")
    with opened(chromium, redrawn(run, tmp_path, thumbnails=thumbnails)) as page:
        status = page.inner_text("#status")
        assert "only a sample of the 210" in status and "can be shown here" in status
        assert len(json.loads(page.inner_html("#data"))["rows"]) < 210


def test_a_run_shows_itself_in_a_notebook(chromium, run, tmp_path):
    path = tmp_path / "notebook.html"
    path.write_text(f"<meta charset=utf-8>{run._repr_html_()}")
    with opened(chromium, path) as page:
        frame = page.frame_locator("iframe")
        frame.get_by_text("See the evidence").first.click()
        frame.locator(".evidence .tile").first.click()
        assert frame.locator("#viewer img").first.is_visible()


def test_the_first_releases_galleries_can_be_enlarged(chromium, tmp_path):
    old = featrace.report(FORMAT_1 / "audit", out=tmp_path / "old")
    with opened(chromium, old.path / "report.html") as page:
        page.locator(".evidence .tile").first.click()
        assert old["cues"][0]["carrier_files"][0] in page.inner_text("#viewer .facts")
