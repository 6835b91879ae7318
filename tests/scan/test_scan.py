import numpy as np
import pytest
from scenes import photographs, scanned, scenes, write_folder
from scipy import ndimage
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

import featrace
from featrace import plant
from featrace.issues.feature import class_shares
from featrace.modalities.images.editing.editors import DONORS, apply_editors, from_arrays, to_arrays
from featrace.modalities.images.pixels.batch import measure
from featrace.modalities.images.scan.flag.model import FLAGGED, probabilities


def flagged(pixels, labels):
    return [cue for cue in scanned((pixels, labels)) if cue.flagged]


def shares(cue, labels):
    return class_shares(cue.scores, labels, np.arange(len(labels)), labels.max() + 1).tolist()


@pytest.fixture(scope="module")
def pair():
    return scenes((300, 300))


@pytest.mark.parametrize(
    ("kind", "families"),
    [
        ("row", {"pattern"}),
        ("patch", {"pattern"}),
        ("faint_patch", {"pattern"}),
        ("watermark", {"pattern"}),
        ("frame", {"pattern"}),
        ("grating", {"frequency"}),
        ("drifting_grating", {"frequency"}),
        ("moving_patch", {"mark"}),
        ("sensor_noise", {"noise"}),
        ("jpeg", {"compression"}),
    ],
)
def test_a_planted_cue_is_one_finding_with_the_right_carriers(pair, kind, families):
    pixels, labels = pair
    where = plant.choose(labels, 1, 0.7)
    marked = plant.inject(pixels, kind, where)
    (cue,) = flagged(marked, labels)
    assert cue.family.name in families
    assert np.mean(cue.affected == where) > 0.95
    assert shares(cue, labels) == pytest.approx([0, 0.7], abs=0.06)
    assert roc_auc_score(where, measure(cue.gauge, marked)) > 0.95


@pytest.mark.parametrize("kind", ["row", "patch", "watermark", "drifting_grating", "frame"])
def test_editors_take_the_cue_out_and_shuffling_keeps_it_as_common(pair, kind):
    pixels, labels = pair
    where = plant.choose(labels, 1, 0.7)
    marked = plant.inject(pixels, kind, where)
    (cue,) = flagged(marked, labels)
    removed = apply_editors(cue.editors, marked, None)
    before, after = (
        np.abs(np.fft.fft2(images[where] - pixels[where].astype(float))).mean(axis=0).max()
        if kind == "drifting_grating"
        else np.linalg.norm((images[where] - pixels[where].astype(float)).mean(axis=0))
        for images in (marked, removed)
    )
    assert after < 0.35 * before
    donors = np.random.default_rng(0).integers(DONORS, size=len(marked))
    shuffled = apply_editors(cue.editors, marked, donors).round().astype(np.uint8)
    scores = measure(cue.gauge, shuffled) - np.quantile(
        measure(cue.gauge, marked), 1 - where.mean()
    )
    assert roc_auc_score(where, scores) == pytest.approx(0.5, abs=0.1)
    assert np.mean(scores > 0) == pytest.approx(where.mean(), abs=0.1)
    stored = from_arrays(to_arrays(cue.editors, "cue"), "cue")
    np.testing.assert_array_equal(apply_editors(stored, marked, None), removed)


@pytest.mark.parametrize("share", [0.9, 1])
def test_the_papers_rows_are_one_cue_located_exactly(pair, share):
    (cue,) = flagged(plant.paper_rows(*pair, rows=(9, 22), share=share), pair[1])
    assert {place.label: place.rows for place in cue.description.places} == {0: (9, 9), 1: (22, 22)}
    assert cue.name == "line at row 9 or row 22"
    assert shares(cue, pair[1]) == pytest.approx([share, share], abs=0.02)


def test_a_wave_between_two_bins_gets_its_frequency(pair):
    pixels, labels = pair
    rows, columns = np.indices((32, 32))
    wave = 4 * np.cos(2 * np.pi * (0.205 * rows + 0.33 * columns))
    marked = (pixels + wave * plant.choose(labels, 0, 0.8)[:, None, None, None]).clip(0, 255)
    (cue,) = flagged(marked.round().astype(np.uint8), labels)
    assert cue.description.places[0].frequency == pytest.approx((0.205, 0.33), abs=0.004)


def test_two_cues_in_one_class_are_two_findings(pair):
    pixels, labels = pair
    first, second = (plant.choose(labels, 0, 0.6, seed=seed) for seed in (1, 2))
    cues = flagged(plant.inject(plant.inject(pixels, "patch", first), "grating", second), labels)
    by_family = {cue.family.name: cue.affected for cue in cues}
    assert len(cues) == 2
    assert np.mean(by_family["pattern"] == first) > 0.97
    assert np.mean(by_family["frequency"] == second) > 0.97


@pytest.mark.parametrize("carrying", [[7], [0, 1, 2, 3, 4, 5]])
def test_a_cue_is_attributed_to_its_classes_among_ten(carrying):
    pixels, labels = scenes([100] * 10)
    where = np.any([plant.choose(labels, label, 0.8) for label in carrying], axis=0)
    (cue,) = flagged(plant.inject(pixels, "faint_patch", where), labels)
    expected = [0.8 * (label in carrying) for label in range(10)]
    assert shares(cue, labels) == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("counts", [(300, 300), (540, 60), (60,) * 10, (200, 200, 3), (12, 12)])
def test_real_signal_and_imbalance_are_not_flagged(counts):
    assert flagged(*scenes(counts, seed=len(counts))) == []


@pytest.mark.parametrize("size", [16, 32])
def test_a_texture_is_not_taken_for_a_wave(size):
    assert "frequency" not in {
        cue.family.name for cue in flagged(*scenes((200, 200), size=size, signal=3))
    }


def digits(first, second, zoom):
    """Two of scikit-learn's digits, enlarged to 32 px in blocks (zoom 0) or smoothly (1)."""
    data = load_digits()
    chosen = np.isin(data.target, (first, second))
    large = ndimage.zoom(data.images[chosen], (1, 4, 4), order=zoom, mode="nearest", grid_mode=True)
    pixels = np.rint(large * 255 / 16).astype(np.uint8)[:, None].repeat(3, axis=1)
    return pixels, (data.target[chosen] == second).astype(int)


@pytest.mark.parametrize("zoom", [0, 1])
@pytest.mark.parametrize("classes", [(0, 3), (1, 4), (2, 7)])
def test_centred_subjects_are_not_taken_for_marks(classes, zoom):
    assert flagged(*digits(*classes, zoom)) == []


@pytest.mark.parametrize("share", [0.7, 1])
def test_a_mark_among_centred_subjects_is_located(share):
    pixels, labels = digits(0, 1, 1)
    where = plant.choose(labels, 1, share)
    pixels[where, :, 1:4, 27:30] = 90 * (np.indices((3, 3)).sum(axis=0) % 2 == 0)
    (cue,) = flagged(pixels, labels)
    assert np.mean(cue.affected == where) > 0.98
    (place,) = cue.description.places
    assert (place.rows, place.columns) == ((1, 3), (27, 29))


def dark_and_light():
    pixels, labels = scenes((300, 300))
    return (pixels // 3 + 150 * labels[:, None, None, None]).astype(np.uint8), labels


def test_what_parts_whole_classes_at_a_glance_is_undetermined():
    cues = scanned(dark_and_light())
    (cue,) = (cue for cue in cues if cue.looks != "natural")
    assert (cue.looks, cue.doubt, cue.family.name) == ("undetermined", "subject", "tone")


def test_a_cue_that_splits_one_of_two_plainly_different_classes_is_flagged():
    pixels, labels = dark_and_light()
    where = plant.choose(labels, 0, 0.6)
    (cue,) = flagged(plant.inject(pixels, "sensor_noise", where), labels)
    assert np.mean(cue.affected == where) > 0.98


@pytest.mark.parametrize("label", [0, 1])
def test_noise_on_a_whole_class_belongs_to_that_class(pair, label):
    pixels, labels = pair
    (cue,) = flagged(plant.inject(pixels, "sensor_noise", labels == label), labels)
    assert np.mean(cue.affected == (labels == label)) > 0.95


def test_a_cue_that_every_class_has_alike_is_no_shortcut(pair):
    pixels, labels = pair
    assert flagged(plant.inject(pixels, "patch", np.arange(600) % 2 == 0), labels) == []


def test_copies_of_one_image_are_not_evidence(pair):
    pixels, labels = pair[0].copy(), pair[1]
    pixels[:150] = pixels[0]
    assert not any(cue.flagged for cue in scanned((pixels, labels)))


def test_natural_colour_is_present_but_not_flagged(pair):
    pixels, labels = pair
    warmth = np.random.default_rng(0).normal(12 * labels, 10)[:, None, None, None]
    coloured = (pixels + warmth * np.array([1, 0, -1])[:, None, None]).clip(0, 255)
    cues = scanned((coloured.astype(np.uint8), labels))
    assert [cue.flagged for cue in cues if cue.family.name == "colour"] == [False]
    assert not any(cue.flagged for cue in cues)


def test_the_format_is_a_spurious_feature_of_the_files(tmp_path):
    pixels, labels = scenes((80, 80))
    write_folder(tmp_path, pixels, labels, save=lambda i: (".bmp" if i < 56 else ".png", {}))
    run = featrace.audit(tmp_path, scan_only=True)
    (cue,) = (cue for cue in run["cues"] if cue["flagged"])
    assert (cue["source"], cue["family"], cue["share"]) == ("file", "format", {"a": 0.7, "b": 0})
    assert run["findings"][0]["title"] == "70% of “a” have file format BMP, against 0% of “b”"
    assert not cue["survives"]


def test_a_cue_that_downscaling_destroys_is_found_at_full_size(tmp_path):
    pixels, labels = scenes((120, 120), size=128)
    chequer = 3 * (np.indices((128, 128)).sum(axis=0) % 2 * 2 - 1)
    where = plant.choose(labels, 0, 0.6)
    marked = (pixels.clip(5, 250) + chequer * where[:, None, None, None]).astype(np.uint8)
    found = scanned(write_folder(tmp_path, marked, labels), size=32)
    (cue,) = (cue for cue in found if cue.flagged)
    assert "at full size" in cue.name and cue.survives is False
    assert shares(cue, labels) == pytest.approx([0.6, 0], abs=0.03)


def test_a_mark_that_shrinking_makes_faint_is_still_one_finding():
    pixels, labels = scenes((300, 300), size=96)
    marked = pixels.clip(60, 195).astype(int)
    chequer = np.indices((6, 6)).sum(axis=0) % 2 * 2 - 1
    marked[plant.choose(labels, 0, 0.7), :, 45:51, 45:51] += 16 + 30 * chequer
    found = scanned((marked.astype(np.uint8), labels), size=32)
    (cue,) = (cue for cue in found if cue.flagged)
    assert cue.survives and cue.name == "mark at the centre"
    np.testing.assert_allclose(cue.boxes[cue.affected][0], (45, 45, 51, 51), atol=4)


def test_the_flag_is_a_function_of_the_table_of_evidence(pair):
    pixels, labels = pair
    marked = plant.inject(pixels, "patch", plant.choose(labels, 1, 0.7))
    run = featrace.audit(marked, labels, scan_only=True)
    table = run.tables["evidence"]
    assert 0 < table["flagged"].sum() < len(table) / 2
    assert "pattern" in set(table["family"][table["flagged"]])

    def chances(**changes):
        return probabilities(
            {name: own.to_numpy() for name, own in table.assign(**changes).items()}
        )

    np.testing.assert_allclose(chances(), table["probability"])
    assert run["cues"][0]["probability"] in table["probability"].tolist()
    no_gap = {"outer_gap": 3.0, "clarity": 0.64, "pooled_clarity": 0.64, "explained": 0.64}
    assert chances(**no_gap, distance=2.65, effect=0.0, crispness=0.0).max() < FLAGGED
    assert (chances(composition=0.5) <= chances()).all()
    assert (chances(rivals=50) <= chances()).all() and (chances(content=0.6) <= chances()).all()
    assert not chances(excess=-0.01).any()


@pytest.mark.parametrize("names", [("cat", "dog"), ("frog", "ship")])
def test_photographs_with_nothing_planted_are_not_flagged(cifar, names):
    assert flagged(*photographs(cifar, names, 600)) == []


@pytest.mark.parametrize(
    ("kind", "name"),
    [("blur", "blurred"), ("jpeg", "compressed once more"), ("tint", "tinted magenta")],
)
def test_faint_processing_of_photographs_is_named(cifar, kind, name):
    pixels, labels = photographs(cifar, ("cat", "dog"), 600)
    (cue,) = flagged(plant.inject(pixels, kind, plant.choose(labels, 0, 0.7)), labels)
    assert cue.name == name
    assert shares(cue, labels) == pytest.approx([0.7, 0], abs=0.05)
