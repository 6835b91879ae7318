"""Marks at any place, and processing, in images that are larger than the scan holds them."""

import numpy as np
import pytest
import torch
from scenes import scanned, scenes, write_folder
from sklearn.metrics import roc_auc_score

from featrace import plant
from featrace.modalities.images.editing.editors import from_arrays, to_arrays
from featrace.modalities.images.editing.transforms import editing

HEIGHT, WIDTH = 96, 128


@pytest.fixture(scope="module")
def pair():
    pixels, labels = scenes((90, 90), size=WIDTH)
    return np.ascontiguousarray(pixels[:, :, :HEIGHT]), labels


def only_flagged(source):
    (cue,) = (cue for cue in scanned(source, shrunk=False) if cue.flagged)
    return cue


def boxes_of(changed):
    places = [np.nonzero(mask) for mask in changed]
    return np.array([(x.min(), y.min(), x.max() + 1, y.max() + 1) for y, x in places])


def overlap(first, second):
    sides = np.minimum(first[:, 2:], second[:, 2:]) - np.maximum(first[:, :2], second[:, :2])
    both = sides.clip(0).prod(axis=1)
    areas = [(boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (first, second)]
    return both / (sum(areas) - both)


@pytest.fixture(scope="module", params=["logo", "pen_circle"])
def moving(request, pair):
    pixels, labels = pair
    where = plant.choose(labels, 1, 0.5)
    marked = plant.inject(pixels, request.param, where, seed=3)
    return marked, where, only_flagged((marked, labels))


def test_a_mark_at_any_place_has_a_box_on_each_carrier(pair, moving):
    marked, where, cue = moving
    assert (cue.name, cue.family.name) == ("mark at varying places", "mark")
    assert np.mean(cue.affected == where) > 0.97 and cue.probability > 0.8
    np.testing.assert_array_equal(np.isnan(cue.boxes).any(axis=1), ~cue.affected)
    hits = where & cue.affected
    truth = boxes_of((marked != pair[0]).any(axis=1)[hits])
    assert np.median(overlap(cue.boxes[hits], truth)) > 0.5


def test_its_editor_removes_it_and_shuffling_keeps_it_as_common(pair, moving):
    marked, where, cue = moving
    editors = from_arrays(to_arrays(cue.editors, "cue"), "cue")
    rows = np.arange(60, 180)
    images, generator = torch.tensor(marked[rows]) / 255, torch.Generator().manual_seed(0)
    removed, shuffled = (
        (255 * editing(editors, 64, shuffles)(images, generator)).round().numpy().astype(np.uint8)
        for shuffles in (False, True)
    )
    mark = (marked != pair[0])[rows]
    before, after = (
        np.abs(own.astype(int) - pair[0][rows])[mark].mean() for own in (marked[rows], removed)
    )
    assert after < 0.35 * before
    (editor,) = editors
    scores = editor.detector.scores([image.transpose(1, 2, 0).copy() for image in shuffled])
    assert roc_auc_score(where[rows], scores) == pytest.approx(0.5, abs=0.17)
    assert np.mean(scores > editor.threshold) == pytest.approx(where.mean(), abs=0.12)


def test_a_fixed_mark_is_boxed_in_the_pixels_of_each_file(tmp_path, pair):
    pixels, labels = pair[0].copy(), pair[1]
    where = plant.choose(labels, 0, 0.6)
    pixels[where, :, 72:90, 100:120] = np.array([250, 20, 20])[:, None, None]
    images, first = list(pixels), np.flatnonzero(where)[0]
    images[first] = pixels[first].repeat(3, axis=1).repeat(3, axis=2)
    write_folder(tmp_path, images, labels)
    cue = only_flagged(tmp_path)
    assert cue.name == "mark at the bottom right"
    np.testing.assert_allclose(cue.boxes[first], (300, 216, 360, 270), atol=15)
    np.testing.assert_allclose(cue.boxes[np.flatnonzero(where)[1]], (100, 72, 120, 90), atol=5)


@pytest.mark.parametrize(
    ("kind", "name"),
    [("soft_focus", "blurred"), ("film_grain", "noisy"), ("mirrored", "processed differently")],
)
def test_processing_is_named_only_if_a_known_edit_looks_like_it(pair, kind, name):
    pixels, labels = pair
    where = plant.choose(labels, 1, 0.5)
    if kind == "mirrored":
        marked = pixels.copy()
        marked[where, ..., WIDTH // 2 :] = pixels[where, ..., WIDTH // 2 - 1 :: -1]
    else:
        marked = plant.inject(pixels, kind, where)
    cue = only_flagged((marked, labels))
    assert (cue.name, cue.boxes) == (name, None)
    assert np.mean(cue.affected == where) > 0.97


def test_a_mark_that_both_classes_have_is_no_cue(pair):
    pixels, labels = pair
    marked = plant.inject(pixels, "logo", np.arange(len(labels)) % 2 == 0)
    assert not any(cue.flagged for cue in scanned((marked, labels)))
