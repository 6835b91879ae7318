"""Reviewing a dataset in the report, in Chromium: from the first key to the fixed dataset."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from browsing import downloaded, exported, opened
from matplotlib.path import Path as Polygon
from PIL import Image
from playwright.sync_api import expect
from scenes import scenes

import featrace
from featrace.jobs.audit import layout

CLASSES = np.array(["=cat", 'dog, "big"', "שור"])
N_TRAIN, N_LEAKED, MISLABELLED = 120, 14, [40, 41, 42]
OVERFLOWING = """() => [...document.querySelectorAll("body *")].filter((part) => {
    const box = part.getBoundingClientRect();
    const scrolls = getComputedStyle(part).overflowX === "auto"
        && part.scrollWidth > part.clientWidth + 1;
    return box.width && part.checkVisibility() && (box.right > innerWidth + 0.5 || scrolls);
}).map((part) => part.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The first test images are those of training again, and three training labels are wrong."""
    folder = tmp_path_factory.mktemp("reviewed")
    generator, truth = np.random.default_rng(0), np.arange(150) % 3
    pixels = scenes([150], size=120)[0]
    features = generator.normal(size=(150, 16)) + 9 * np.eye(16)[truth]
    for array in (pixels, features):
        array[N_TRAIN : N_TRAIN + N_LEAKED] = array[:N_LEAKED]
    labels = (truth + np.isin(np.arange(150), MISLABELLED)) % 3
    files = [f'=a, "{chr(0x4E00 + 7 * row % 151)}" {"long" * 9}.jpg' for row in range(150)]
    for file, image in zip(files, pixels, strict=True):
        Image.fromarray(image.transpose(1, 2, 0)).save(folder / file, quality=90)
    splits = np.where(np.arange(150) < N_TRAIN, "train", "test")
    table = pd.DataFrame({"file": files, "label": CLASSES[labels], "split": splits})
    table.to_csv(folder / "labels.csv", index=False)
    np.savez(path := tmp_path_factory.mktemp("own") / "own.npz", embeddings=features, files=files)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layout, "LIMITS", layout.Limits())
        out = tmp_path_factory.mktemp("run")
        run = featrace.audit(folder, embeddings=path, remedies=["none"], out=out)
    run.files, run.folder = files, folder
    return run


@pytest.fixture
def page(chromium, run):
    with opened(chromium, run.path / "report.html") as own:
        yield own


def section(page, run, kind):
    (finding,) = (own for own in run["findings"] if own["kind"] == kind)
    return page.locator(f"#finding-{finding['id']}")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def target(page):
    return page.locator("#viewer .target dd").first.inner_text()


def saved(page):
    content = downloaded(page, page.locator("#bar [data-save]"))
    return content, pd.read_csv(io.BytesIO(content), keep_default_na=False)


def load(page, content):
    page.evaluate("document.getElementById('load-result').hidden = true")
    page.set_input_files(
        "#load-file", {"name": "my.csv", "mimeType": "text/csv", "buffer": content}
    )
    page.wait_for_selector("#load-result")
    return page.inner_text("#load-result")


def test_keys_make_decisions_that_outlive_a_reload_and_are_applied_by_fix(page, run, tmp_path):
    section(page, run, "labels").locator("[data-review]").press("Enter")
    suspects = []
    for key in "rdk":
        suspects.append(target(page))
        press(page, key)
    assert sorted(suspects) == sorted(run.files[row] for row in MISLABELLED)
    press(page, "u", "u")
    assert target(page) == suspects[1] and page.inner_text("#tally") == "1 to relabel"
    press(page, "d", "Escape")
    section(page, run, "leak").locator("[data-review]").press("Enter")
    kept = target(page)
    press(page, "k", "s")
    dropped_from_test = target(page)
    press(page, "d")

    page.reload()
    assert page.inner_text("#viewer-place") == f"3 of {N_LEAKED}"
    press(page, "Escape")
    assert page.inner_text("#tally") == "2 to drop, 1 to relabel, 1 to keep"
    (tmp_path / "decisions.csv").write_bytes(saved(page)[0])
    fixed = featrace.fix(run, out=tmp_path / "fixed", decisions=tmp_path / "decisions.csv")

    labels = fixed.samples.set_index("original")["label"]
    its_original = run.files[run.files.index(dropped_from_test) - N_TRAIN]
    gone = {*run.files[:N_LEAKED], suspects[1], dropped_from_test} - {kept, its_original}
    assert {*run.files} - {*labels.index} == gone
    assert labels[suspects[0]] == CLASSES[run.files.index(suspects[0]) % 3]


def test_decisions_belong_to_their_run_wherever_it_is_drawn(page, run, tmp_path):
    page.locator(".tile").first.press("d")
    section(page, run, "leak").locator("[data-intend]").press("i")
    assert page.locator(".finding.intended").count() == 1
    assert saved(page)[1]["decision"].tolist() == ["drop", "intended"]

    def key(own, name):
        text = (featrace.report(own, out=tmp_path / name).path / "report.html").read_text("utf-8")
        return json.loads(text.partition('id="data">')[2].partition("</script>")[0])["key"]

    stored = page.evaluate("Object.keys(localStorage)")
    assert stored == [f"featrace decisions {key(run.path, 'moved')}"]
    assert key(featrace.Run(run.summary | {"seed": 1}, run.tables), "other") not in stored[0]


def test_every_pair_stands_side_by_side_with_both_paths(page, run):
    expected = {(run.files[N_TRAIN + row], run.files[row]) for row in range(N_LEAKED)}
    section(page, run, "leak").locator("[data-browse]").click()
    table, seen = exported(page), []
    assert {*zip(table["file"].str[1:], table["partner"].str[1:], strict=True)} == expected
    for _ in range(2):
        seen += page.locator("#listed .pair .path").all_inner_texts()
        widths = page.eval_on_selector_all(
            "#listed img", "all => Promise.all(all.map(i => i.decode().then(() => i.naturalWidth)))"
        )
        assert set(widths) == {120}
        page.dispatch_event("#page-on", "click")
    assert {*zip(seen[::2], seen[1::2], strict=True)} == expected
    page.click("#reset")
    page.fill("[name=text]", f"{run.files[0]} ")
    page.click("#listed .tile")
    assert run.files[N_TRAIN] in page.inner_text("#listed") and page.is_visible("#viewer")
    assert run.files[N_TRAIN] in page.inner_text("#viewer .facts")


def test_one_step_decides_about_all_that_match_and_one_undoes_it(page, run):
    section(page, run, "leak").locator("[data-browse]").click()
    page.click("#bulk-drop")
    section(page, run, "labels").locator("[data-browse]").click()
    page.select_option("#bulk-label", "suggested")
    page.click("#bulk-relabel")
    table = saved(page)[1].assign(file=lambda own: own["file"].str[1:]).set_index("file")
    assert {*table.query("decision == 'drop'").index} == {*run.files[:N_LEAKED]}
    relabelled = table["label"][[run.files[row] for row in MISLABELLED]].str.lstrip("'")
    assert relabelled.tolist() == CLASSES[np.array(MISLABELLED) % 3].tolist()
    press(page, "Control+z")
    assert page.inner_text("#tally") == f"{N_LEAKED} to drop"


def test_a_decisions_file_is_loaded_however_it_was_saved_and_whole_or_not_at_all(page, run):
    rows = [(run.files[50], "drop", ""), (run.files[51], "relabel", CLASSES[1])]
    table = pd.DataFrame(rows, columns=["file", "decision", "label"])
    load(page, table.to_csv(index=False).encode())
    clean, ours = saved(page)
    assert ours["split"].tolist() == ["train"] * 2 and ours["label"][1] == CLASSES[1]
    typed = table.rename(columns=str.title).assign(Decision=[" Drop", "RELABEL "])
    for content in (
        clean,
        table.to_csv(index=False, sep=";", lineterminator="\r\n").encode("utf-8-sig"),
        table.to_csv(sep="\t").encode("utf-16"),
        f"My review\n\n{typed.to_csv(index=False)},,\n".encode(),
    ):
        page.dispatch_event("#forget", "click")
        assert load(page, content).startswith("Loaded 2") and saved(page)[0] == clean
    first = table[:1].assign(decision="keep").to_csv(index=False)
    for rest, cause in (
        ("nobody.png,drop,", "row 3, there is no sample “nobody.png”"),
        ("x,delete,", "“delete” is not keep"),
        (table[:1].to_csv(index=False, header=False), "decides otherwise"),
        (table[1:].assign(label="fox").to_csv(index=False, header=False), "no class “fox”"),
    ):
        assert cause in load(page, (first + rest).encode())
    assert saved(page)[0] == clean


@pytest.mark.parametrize("tool", ["box", "lasso"])
def test_a_region_of_the_map_lists_the_samples_in_it(page, run, tool):
    samples = run.tables["browser"]
    places = samples[["x", "y"]].to_numpy(float)
    page.select_option("#map-tool", tool)
    page.evaluate("document.getElementById('samples').scrollIntoView()")
    box = page.locator("#map-points").bounding_box()
    # The map is centred, with a margin of 3% on each side of its longer axis.
    shares = (places - (places.max(0) + places.min(0)) / 2) / 1.06 + 0.5
    pixels = (box["x"], box["y"]) + shares * box["width"]
    own = pixels[samples["label"] == CLASSES[0]]
    (left, top), (right, bottom) = np.percentile(own, [10, 85], axis=0).round()
    corners = [(left, top), (right, top), (right, bottom), (left, bottom)][: 3 + (tool == "box")]
    page.mouse.move(left, top)
    page.mouse.down()
    for corner in corners[1:3]:
        page.mouse.move(*corner)
    page.mouse.up()

    listed = samples["file"].isin(exported(page)["file"].str[1:])
    outline = Polygon([*corners, corners[0]], closed=True)
    surely, perhaps = (outline.contains_points(pixels, radius=margin) for margin in (-1, 1))
    assert surely.sum() > 5 and listed[surely].all() and not listed[~perhaps].any()
    drawn = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"))
    across, down = pixels.round().astype(int).T
    # The first class is blue where it is selected, and the others are faded.
    blue = np.abs(drawn[down, across] - np.array([0x00, 0x72, 0xB2])).max(axis=1) < 20
    assert blue[surely].mean() > 0.7 and not blue[samples["label"] == CLASSES[2]].any()
    page.go_back()
    expect(page.locator("#status")).to_have_text("150 of 150 match.")


def test_the_maps_legend_names_each_colouring_and_lists_its_samples(page, run):
    answers = run.tables["predictions"]
    for by, entry, count in (
        ("split", "test", 30),
        ("error", "wrong", (answers["label"] != answers["predicted"]).sum()),
        ("finding", "labels may be wrong", len(MISLABELLED)),
    ):
        page.select_option("#map-colour", by)
        page.locator("#map-legend button", has_text=entry).click()
        assert page.inner_text("#status") == f"{count} of 150 match."


def test_back_restores_what_was_shown(page, run):
    page.select_option("[name=split]", "train")
    page.click("#page-on")
    before, place = page.inner_text("#list"), page.evaluate("scrollY")
    page.locator("#listed .tile").first.dispatch_event("click")
    path = page.locator("#viewer dd").first.bounding_box()
    page.mouse.move(path["x"] + 5, path["y"] + 5)
    page.mouse.down()
    page.mouse.move(2, 2)
    page.mouse.up()
    assert page.is_visible("#viewer") and page.inner_text("#viewer-place") == f"25 of {N_TRAIN}"
    page.go_back()
    expect(page.locator("#viewer")).to_be_hidden()
    assert page.evaluate("scrollY") == place
    section(page, run, "labels").locator("[data-browse]").click()
    assert page.inner_text("#list") != before
    page.go_back()
    expect(page.locator("#list")).to_have_text(before, use_inner_text=True)
    page.goto("data:text/html,elsewhere")
    page.go_back()
    assert page.inner_text("#list") == before and page.input_value("[name=split]") == "train"
    assert len(exported(page)) == N_TRAIN


def test_nothing_overflows_on_a_phone(chromium, run):
    with opened(chromium, run.path / "report.html", viewport={"width": 390, "height": 800}) as page:
        page.evaluate("document.querySelectorAll('details').forEach((own) => own.open = true)")
        leak = section(page, run, "leak")
        leak.locator("[data-review]").click()
        press(page, "d")
        assert page.evaluate(OVERFLOWING) == []
        press(page, "Escape")
        leak.locator("[data-browse]").click()
        assert page.evaluate(OVERFLOWING) == [] and leak.locator(".pair .path").first.is_visible()
        page.click("#page-on")
        expect(page.locator("#listed .pair").first).to_be_in_viewport()


def test_the_original_files_can_be_shown_and_the_command_copied(page, run):
    page.set_input_files("#originals", run.folder)
    expect(page.locator("#originals-result")).to_contain_text("150 samples")
    tile = page.locator("#listed .tile").first
    shown = tile.locator("img").evaluate(
        """async (image) => {
            await image.decode();
            const canvas = new OffscreenCanvas(120, 120).getContext("2d");
            canvas.drawImage(image, 0, 0);
            return [image.src, [...canvas.getImageData(0, 0, 120, 1).data]];
        }"""
    )
    file = np.asarray(Image.open(run.folder / tile.get_attribute("title")), int)
    assert shown[0].startswith("blob:")
    assert np.abs(np.reshape(shown[1], (-1, 4))[:, :3] - file[0]).max() <= 2
    page.locator("[data-copy]").first.click()
    expect(page.locator("[data-copy]").first).to_have_text("Copied")
    page.press("[name=text]", "Control+v")
    assert page.input_value("[name=text]").startswith(f"featrace fix {run.path} --out")


def test_texts_are_reviewed_at_length_with_their_differences_marked(chromium, tmp_path):
    generator = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in generator.integers(900, size=150)) for _ in range(60)]
    texts[59] = f"{texts[1]} <b>added</b>"
    pd.DataFrame({"text": texts, "label": [*"ab"] * 30}).to_csv(tmp_path / "texts.csv", index=False)
    options = {"text_column": "text", "scan_only": True, "out": tmp_path / "run"}
    run = featrace.audit(tmp_path / "texts.csv", **options)
    with opened(chromium, run.path / "report.html") as page:
        assert page.is_visible("#no-map") and not page.locator("canvas").count()
        page.select_option("[name=finding]", "pairs")
        page.locator("#listed .tile").first.click()
        assert {*page.locator("#viewer .excerpt").all_inner_texts()} == {texts[1], texts[59]}
        assert page.locator("#viewer mark").all_inner_texts() == ["<b>added</b>"]
        dropped = int(target(page)[1:])
        press(page, "d", "Escape")
        (tmp_path / "decisions.csv").write_bytes(saved(page)[0])
    fixed = featrace.fix(run, out=tmp_path / "fixed", decisions=tmp_path / "decisions.csv")
    assert {f"#{row}" for row in range(60)} - {*fixed.samples["original"]} == {f"#{dropped}"}
