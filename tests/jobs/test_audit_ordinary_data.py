"""Rare subclasses, twins, outliers and baselines: each is called what it is, and nothing worse."""

import numpy as np
import pytest
from PIL import Image
from scenes import scenes, write_folder
from ties import tied_embeddings

import featrace
from featrace.modalities.images import partial_inputs
from featrace.modalities.images.modality import ImageModality


def of_kind(run, kind):
    return [finding for finding in run["findings"] if finding["kind"] == kind]


def rows_of(run, finding):
    table = run.tables["finding_samples"]
    return table["file"][table["finding"] == finding["id"]].str[1:].astype(int).to_numpy()


@pytest.mark.parametrize("seed", range(2))
def test_rare_subclasses_are_no_shortcut_and_leave_no_open_question(seed):
    generator = np.random.default_rng(seed)
    labels, shares = np.arange(900) % 3, 1 / np.arange(1, 7) ** 1.5
    kinds = 6 * labels + generator.choice(6, 900, p=shares / shares.sum())
    features = generator.normal(size=(900, 64)) + generator.normal(size=(18, 64))[kinds]
    run = featrace.audit(embeddings=features, labels=labels)
    assert not of_kind(run, "shortcut") and not run["cues"]


def test_a_rare_subgroup_that_the_model_misses_is_a_rare_view():
    generator = np.random.default_rng(0)
    labels, rare = np.arange(900) % 2, np.arange(900) < 140
    features = generator.normal(size=(900, 16))
    features[:, 0] += 4 * (labels * ~rare)
    # In both classes the rare view lacks the usual evidence, and has none of its own.
    features[:, 0] += 2 * rare
    features[rare, 1] += 8
    run = featrace.audit(embeddings=features, labels=labels)
    assert of_kind(run, "rare-view") and not of_kind(run, "shortcut")
    assert all(rare[rows_of(run, own)].mean() > 0.9 for own in of_kind(run, "rare-view"))


def test_counter_examples_to_a_strong_shortcut_are_not_called_wrong_labels():
    generator = np.random.default_rng(1)
    labels = np.arange(1600) % 4
    ground = np.where(generator.random(1600) < 0.93, labels, generator.integers(0, 4, 1600))
    features = generator.normal(size=(1600, 64)) + 9 * np.eye(64)[ground]
    run = featrace.audit(embeddings=features + 2 * np.eye(64)[4 + labels], labels=labels)
    assert of_kind(run, "shortcut") and len(run.tables["suspects"]) < 10


@pytest.mark.parametrize("count", [0, 12])
def test_off_topic_samples_are_outliers_and_wrong_labels_are_not(count):
    features, labels, _ = tied_embeddings((300, 300), [None], 0)
    labels[-5:] = 0
    features[:count] += 3 * features.std() * np.random.default_rng(0).normal(size=features.shape[1])
    run = featrace.audit(embeddings=features, labels=labels)
    found = [row for own in of_kind(run, "outliers") for row in rows_of(run, own)]
    assert sorted(found) == list(range(count))


def test_blank_images_are_named_and_not_sent_to_be_relabelled():
    pixels, labels = scenes((60, 60))
    pixels[[3, 4, 70, 71]] = 0
    run = featrace.audit(pixels, labels, scan_only=True)
    assert [own["title"] for own in run["findings"]] == ["4 images are blank"]
    assert sorted(rows_of(run, run["findings"][0])) == [3, 4, 70, 71]


def test_a_class_that_is_another_with_an_edit_is_scanned_and_never_relabelled():
    originals = scenes((80,), size=96)[0]
    edited = originals.copy()
    edited[:, :, 3:12, 3:12] = 0
    run = featrace.audit(np.r_[originals, edited], np.repeat([0, 1], 80), scan_only=True)
    assert "with and without an edit" in of_kind(run, "confounded")[0]["title"]
    assert of_kind(run, "shortcut") and all(own["step"] != "relabel" for own in run["findings"])
    clusters = run.tables["manifest"]["cluster"].to_numpy()
    assert np.mean(clusters[:80] == clusters[80:]) > 0.9


def test_an_export_that_is_mostly_one_picture_is_not_passed_over():
    pixels, labels = scenes((60, 60), size=64)
    noise = np.random.default_rng(0).integers(-2, 3, pixels[10:110].shape)
    pixels[10:110] = (pixels[0] + noise).clip(0, 255)
    run = featrace.audit(pixels, labels, scan_only=True)
    assert of_kind(run, "duplicates") or any("alike" in note for note in run["notes"])


@pytest.mark.parametrize(("turned", "subjects"), [(True, True), (False, True), (True, False)])
def test_a_border_that_tells_a_small_class_is_a_finding_unless_it_is_the_subject(
    turned, subjects, tiny_backbone, monkeypatch
):
    # A random backbone's masks say nothing of subjects.
    monkeypatch.setattr(partial_inputs, "have_subjects", lambda masks: subjects)
    pixels, labels = scenes((30, 30, 30, 30), size=56)
    generator = np.random.default_rng(0)
    # The scan would find these corners itself, and its finding would take the border's place.
    monkeypatch.setattr("featrace.modalities.images.checks.artefacts.scan", lambda *given: ([], []))
    for row in np.flatnonzero(labels == 2) if turned else ():
        image = Image.fromarray(pixels[row].transpose(1, 2, 0))
        fill = tuple(generator.choice([0, 255], 3).tolist())
        pixels[row] = np.transpose(image.rotate(20, fillcolor=fill), (2, 0, 1))
    run = featrace.audit(pixels, labels, backbone=str(tiny_backbone), scan_only=True, namer="none")
    told = [own["classes"] for own in run["findings"] if "border of the image" in own["title"]]
    assert told == [["2"]] * (turned and subjects)
    (baseline,) = (own for own in run["baselines"] if own["name"] == "border")
    assert (baseline["accuracy"] > 0.38) == turned


def test_classes_that_share_a_border_are_named_together(tiny_backbone, monkeypatch):
    monkeypatch.setattr(partial_inputs, "have_subjects", lambda masks: True)
    pixels, labels = scenes((30,) * 7, size=56)
    generator = np.random.default_rng(0)
    for row in np.flatnonzero(labels % 2):
        image = Image.fromarray(pixels[row].transpose(1, 2, 0))
        fill = tuple(generator.integers(0, 60, 3).tolist())
        pixels[row] = np.transpose(image.rotate(20, fillcolor=fill), (2, 0, 1))
    monkeypatch.setattr(ImageModality, "checks", lambda self: [])
    run = featrace.audit(pixels, labels, backbone=str(tiny_backbone), scan_only=True, namer="none")
    (finding,) = (own for own in run["findings"] if "border of the image" in own["title"])
    assert sorted(finding["classes"]) == ["1", "3", "5"]


def test_headers_that_tell_a_class_only_together_are_found(tmp_path):
    pixels, labels = scenes((60, 60))
    folder = write_folder(tmp_path, pixels, labels, save=lambda row: (".jpg", {"quality": 75}))
    assert featrace.audit(folder, scan_only=True)["baselines"][1]["accuracy"] < 0.65
    for row, file in enumerate(sorted(folder.glob("*/*.jpg"))):
        side = 32 + 8 * (row % 2)
        Image.open(file).resize((side, side)).save(file, quality=(80, 90)[(row + row // 60) % 2])
    run = featrace.audit(folder, scan_only=True)
    assert run["baselines"][1] == {"name": "headers", "accuracy": 1}
    assert [own["severity"] for own in of_kind(run, "confounded")] == ["medium"]
