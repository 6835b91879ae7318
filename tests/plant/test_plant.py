import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from featrace import InputError, plant

every_kind = pytest.mark.parametrize("kind", plant.KINDS)
sides = st.integers(16, 70)
seeds = st.integers(0, 2**32)


def photos(count=4, height=32, width=32):
    """Smooth colour textures, NHWC, that stay clear of black and white."""
    noise = np.random.default_rng(0).normal(size=(count, height, width, 3))
    smooth = ndimage.gaussian_filter(noise, (0, 1, 1, 0))
    return np.clip(128 + 30 * smooth / smooth.std(), 20, 235).astype(np.uint8)


def changed(before, after):
    return (before != after).any(axis=(1, 2, 3))


@every_kind
@settings(max_examples=4)
@given(sides, sides, st.lists(st.booleans(), min_size=1, max_size=4), seeds)
def test_exactly_the_chosen_images_change_at_any_size(kind, height, width, where, seed):
    images = photos(len(where), height, width)
    marked = plant.inject(images, kind, where, seed=seed)
    assert (marked.shape, marked.dtype) == (images.shape, np.uint8)
    assert changed(images, marked).tolist() == where
    assert np.array_equal(images, photos(len(where), height, width))


@every_kind
@pytest.mark.parametrize("shape", [(16, 300), (300, 16)])
def test_long_thin_images_are_marked(kind, shape):
    images = photos(2, *shape)
    assert changed(images, plant.inject(images, kind)).all()


@every_kind
@settings(max_examples=2)
@given(seeds)
def test_a_seed_gives_the_same_images_in_either_layout(kind, seed):
    images = photos(3, 20, 27)
    planes = np.ascontiguousarray(images.transpose(0, 3, 1, 2))
    marked = plant.inject(images, kind, seed=seed)
    assert np.array_equal(plant.inject(images, kind, seed=seed), marked)
    assert np.array_equal(plant.inject(planes, kind, seed=seed).transpose(0, 2, 3, 1), marked)


@every_kind
@pytest.mark.filterwarnings("error")
def test_blank_images_raise_no_warning(kind):
    images = np.zeros((2, 16, 16, 3), np.uint8)
    images[1] = 255
    assert plant.inject(images, kind).shape == images.shape


def test_values_clip_and_do_not_wrap():
    images = np.zeros((2, 16, 16, 3), np.uint8)
    images[1] = 255
    assert plant.inject(images, "tint")[:, 0, 0].tolist() == [[4, 0, 4], [255, 251, 255]]


def test_no_two_kinds_give_the_same_images():
    results = {plant.inject(photos(), kind).tobytes() for kind in plant.KINDS}
    assert len(results) == len(plant.KINDS)


def test_the_manual_lists_every_kind():
    manual = (Path(__file__).parents[2] / "docs" / "plant.md").read_text(encoding="utf-8")
    listed = tuple(re.findall(r"^\| `(\w+)` \|", manual, re.MULTILINE))
    assert listed == plant.KINDS


def test_another_seed_gives_another_pattern():
    first, second = (plant.inject(photos(), "patch", seed=seed) for seed in (0, 1))
    assert changed(first, second).all()


@pytest.mark.parametrize(("kind", "places"), [("patch", 1), ("moving_patch", 4)])
def test_carriers_share_a_place_unless_the_cue_moves(kind, places):
    images = photos()
    footprints = (plant.inject(images, kind) != images).any(axis=3)
    assert footprints.sum(axis=(1, 2)).tolist() == [9] * 4
    assert len(np.unique(footprints, axis=0)) == places


def test_only_a_mask_selects_images():
    by_mask = plant.inject(photos(), "sensor_noise", [False, True, False, True])
    assert (by_mask != photos()).any(axis=(1, 2, 3)).tolist() == [False, True, False, True]
    with pytest.raises(InputError, match="True or False"):
        plant.inject(photos(), "sensor_noise", [0, 1, 0, 1])


@given(st.lists(st.sampled_from(["cat", "dog", "fox"]), min_size=1), st.floats(0, 1), seeds)
def test_choose_takes_the_share_from_one_class(labels, share, seed):
    mask = plant.choose(labels, labels[0], share, seed=seed)
    assert (mask.shape, mask.dtype) == ((len(labels),), bool)
    assert set(np.array(labels)[mask]) <= {labels[0]}
    assert abs(mask.sum() - share * labels.count(labels[0])) <= 0.5
    assert np.array_equal(plant.choose(labels, labels[0], share, seed=seed), mask)


def test_choose_favours_no_image():
    chosen = np.mean([plant.choose([0] * 10, 0, 0.3, seed=seed) for seed in range(400)], axis=0)
    assert chosen == pytest.approx(0.3, abs=0.08)


@given(st.integers(0, 31), st.integers(0, 31), st.integers(0, 10), seeds)
def test_paper_rows_marks_one_red_row_a_class(first, second, carriers, seed):
    images, labels = photos(20), np.tile(["dog", "cat"], 10)
    options = {"rows": (first, second), "share": carriers / 10, "seed": seed}
    marked = plant.paper_rows(images, labels, **options)
    for label, row in (("cat", first), ("dog", second)):
        difference = (marked != images)[labels == label]
        assert difference[:, row, :, 0].any(axis=1).sum() == carriers
        assert difference[:, row, :, 0].sum() == difference.sum()
    assert np.array_equal(images, photos(20))
    planes = plant.paper_rows(images.transpose(0, 3, 1, 2), labels, **options)
    assert np.array_equal(planes.transpose(0, 2, 3, 1), marked)


def test_paper_rows_gives_both_classes_one_pattern_of_sigma_25():
    marked = plant.paper_rows(np.full((2, 32, 2000, 3), 128, np.uint8), [0, 1], share=1)
    assert np.array_equal(marked[0, 9], marked[1, 22])
    assert marked[0, 9, :, 0].std() == pytest.approx(25, rel=0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plant.inject(photos(), "vignete"), "Did you mean 'vignette'"),
        (lambda: plant.inject(photos() / 255, "blur"), "not float64"),
        (lambda: plant.inject(photos()[0], "blur"), r"shape \(32, 32, 3\)"),
        (lambda: plant.inject(photos()[..., :1], "blur"), "RGB"),
        (lambda: plant.inject(photos(2, 15, 40), "blur"), "at least 16 px"),
        (lambda: plant.choose([0, 1], 2, 0.5), "No image has the label 2"),
        (lambda: plant.choose([0, 1], 1, 70), "from 0 to 1"),
        (lambda: plant.choose([0, 1], 1, float("nan")), "from 0 to 1"),
        (lambda: plant.paper_rows(photos(), [0, 1, 2, 2]), "each of the 3 classes"),
        (lambda: plant.paper_rows(photos(), [0, 0, 1, 1], rows=(9, 32)), "from 0 to 31"),
        (lambda: plant.paper_rows(photos(), [0, 0, 1, 1], share=-1), "from 0 to 1"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
