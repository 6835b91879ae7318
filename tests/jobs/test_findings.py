"""Findings: merged by cause, ranked by cost, and told on one screen."""

import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scenes import scenes, write_folder

import featrace
from featrace import plant
from featrace.issues.words import joined, percent
from featrace.jobs.audit.manifest import splits_of
from featrace.reporting import terminal
from featrace.reporting.render import render_html, render_text

SPLITS = ("train", "validation", "test")


class Reads(torch.nn.Module):
    """Answers from the brightness of one pixel."""

    def __init__(self, row, column):
        super().__init__()
        self.place, self.head = (row, column), torch.nn.Linear(1, 2, bias=False)
        self.head.weight.data = torch.tensor([[0.0], [9]])

    def forward(self, images):
        return self.head(images[:, :1, *self.place] - 0.9)


@pytest.fixture(scope="module")
def stamped():
    """A white square at the top left of most of class 1, and one pixel that is the label."""
    pixels, labels = scenes((300, 300), size=16)
    pixels = pixels.clip(0, 200)
    pixels[plant.choose(labels, 1, 0.8), :, 1:4, 1:4] = 255
    return pixels, labels


def measured(pixels, labels, model):
    return featrace.audit(pixels, labels, model=model, measure_only=True, mean=[0], std=[1])


@pytest.fixture(scope="module")
def relied_on(stamped):
    return measured(*stamped, Reads(2, 2))


def test_a_shortcut_that_the_model_takes_is_high_and_says_what_it_costs(relied_on):
    finding = relied_on["findings"][0]
    assert (finding["kind"], finding["severity"]) == ("shortcut", "high")
    assert "top left" in finding["title"] and "80% of “1”" in finding["evidence"]
    assert finding["accuracy_cost"] == pytest.approx(0.4, abs=0.1)
    assert f"{round(100 * finding['accuracy_cost'])} points" in finding["cost"]


def test_the_same_shortcut_is_low_for_a_model_that_ignores_it(stamped, relied_on):
    class Cheats(Reads):
        def forward(self, images):
            return self.head((255 * images[:, :1, 12, 12]).round() % 2 - 0.5)

    pixels, labels = stamped[0].copy(), stamped[1]
    pixels[:, 0, 12, 12] = pixels[:, 0, 12, 12] // 2 * 2 + labels
    finding = measured(pixels, labels, Cheats(0, 0))["findings"][0]
    assert (finding["id"], finding["severity"]) == (relied_on["findings"][0]["id"], "low")
    assert "does not rely" in finding["cost"]


def test_a_marks_place_is_given_in_the_files_own_pixels(stamped):
    large = np.repeat(np.repeat(stamped[0][200:400], 6, axis=2), 8, axis=3)
    run = featrace.audit(large, stamped[1][200:400], size=16, scan_only=True, backbone="none")
    members = run.tables["finding_samples"].query("finding == @run['findings'][0]['id']")
    box = members[["left", "top", "right", "bottom"]].median().to_numpy()
    np.testing.assert_allclose(box, [8, 6, 32, 24], atol=8)


def test_traces_of_one_cause_are_one_finding(tmp_path):
    pixels, labels = scenes((100, 100))
    touched = plant.choose(labels, 1, 0.6)
    write_folder(
        tmp_path / "images",
        plant.inject(pixels, "patch", touched),
        labels,
        save=lambda index: (".bmp" if touched[index] else ".png", {}),
    )
    run = featrace.audit(tmp_path / "images", scan_only=True)
    (finding,) = run["findings"]
    assert len(finding["cues"]) == sum(cue["flagged"] for cue in run["cues"]) > 1


def test_what_was_not_tried_is_said_and_nothing_is_called_clean():
    too_few = render_text(featrace.audit(*scenes((4, 4)), scan_only=True))
    assert too_few.startswith("Incomplete (artefacts") and "Nothing was found" not in too_few
    run = featrace.audit(*scenes((40, 40), size=16, signal=3), epochs=6, remedies=["none"])
    assert (
        "No mitigation was tried" in render_text(run)
        and "badge good" not in render_html(run).split("</style>")[1]
    )


def test_a_finding_that_voids_accuracy_silences_estimates_and_mitigations(stamped):
    run = featrace.audit(*stamped, metadata={"site": stamped[1] + 7}, epochs=3, remedies=["crop"])
    text = render_text(run)
    assert run["findings"][0]["voids_accuracy"] and run["recommended"] == "none"
    assert "can be trusted" in text and "expect" not in text and "Train with" not in text


@given(st.integers(0, 30), st.integers(0, 12))
def test_the_terminal_keeps_to_one_screen_with_the_gravest_in_full(relied_on, count, n_notes):
    first = relied_on["findings"][0]
    summary = relied_on.summary | {
        "findings": [first | {"id": f"id-{index}"} for index in range(count)],
        "notes": ["A note of some length. " * 6] * n_notes,
    }
    text = terminal.audit_text(summary)
    assert len(terminal.wrapped(text, terminal.COLUMNS).splitlines()) <= terminal.LINES
    assert (first["action"] in text) == (count > 0)
    assert text.count("[id-") == count or f"{count - text.count('[id-')} more" in text


def test_right_to_left_names_are_isolated_in_the_terminal(relied_on):
    finding = relied_on["findings"][0] | {"title": "90% of “כלב 2”, 10% of “كلب”"}
    text = terminal.audit_text(relied_on.summary | {"findings": [finding]})
    assert "“\u2068כלב 2\u2069”, 10% of “\u2068كلب\u2069”" in text


@given(st.lists(st.tuples(st.sampled_from(SPLITS), st.integers(0, 9), st.booleans())))
def test_no_file_that_is_kept_moves_and_no_file_moves_towards_training(rows):
    table = pd.DataFrame([("train", -1, False), *rows], columns=["given", "cluster", "dropped"])
    table["split"] = splits_of(*(table[name].to_numpy() for name in table))
    assert (table["split"] == table["given"])[~table["dropped"]].all()
    assert (table["split"].map(SPLITS.index) >= table["given"].map(SPLITS.index)).all()


def test_the_manifest_lists_every_file_and_mends_a_leak(tmp_path):
    root = write_folder(tmp_path / "images/train", *scenes((20, 20), size=16)).parent
    write_folder(root / "test", *scenes((5, 5), size=16, seed=1))
    shutil.copy(root / "train/a/0003.png", root / "test/a/copy.png")
    featrace.audit(root, scan_only=True, out=tmp_path / "run")
    table = pd.read_csv(tmp_path / "run/manifest.csv").set_index("file")
    assert {*table.index} == {path.relative_to(root).as_posix() for path in root.rglob("*.png")}
    copy, original = table.loc["test/a/copy.png"], table.loc["train/a/0003.png"]
    assert copy["split"] == original["split"] == "test" and copy["cluster"] == original["cluster"]
    assert table.index[table["drop"]].tolist() == ["train/a/0003.png"]
    assert original["reason"].startswith("leak") and (table["weight"] == 1).all()


def test_words():
    assert [percent(share) for share in (0, 0.002, 0.998, 1)] == [
        *("0%", "under 1%", "over 99%", "100%")
    ]
    assert [joined([*"abcde"[:count]]) for count in (1, 2, 3, 5)] == [
        *("a", "a and b", "a, b and c", "a, b, c and 2 more")
    ]
