"""The scan's fast paths, against naive ones."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal
from scipy.spatial.distance import cdist

from featrace.modalities.images.pixels.descriptors import inks
from featrace.modalities.images.pixels.local_contrast import best_match, window
from featrace.modalities.images.pixels.spots import find_spots, grids_for, groups_of
from featrace.modalities.images.scan.propose.seeds import Seeds
from featrace.modalities.images.scan.propose.splits import best_splits
from featrace.stats.cuts import best_cuts

seeds = st.integers(0, 2**32)
few = settings(max_examples=15)


@few
@given(seeds)
def test_the_best_cut_explains_more_variance_than_any_other(seed):
    values = np.random.default_rng(seed).exponential(size=20)
    cuts = np.sort(values)[:-1]
    left = [
        sum(own.var() * len(own) for own in (values[values <= c], values[values > c])) for c in cuts
    ]
    (clarity,), (cut,) = best_cuts(values[:, None])
    assert clarity == pytest.approx(1 - min(left) / (20 * values.var()), abs=1e-4)
    assert np.array_equal(values > cut, values > cuts[np.argmin(left)])


@few
@given(seeds)
def test_the_best_match_is_the_peak_of_the_correlation(seed):
    generator = np.random.default_rng(seed)
    contrast = generator.normal(size=(30, 41)).astype(np.float32)
    template = generator.normal(size=(8, 13)).astype(np.float32)
    top, left = generator.integers((22, 28)).tolist()
    contrast[top : top + 8, left : left + 13] += template
    naive = signal.correlate2d(contrast, template, "valid").max() / np.square(template).sum()
    assert best_match(contrast, template) == pytest.approx((naive, top, left), abs=1e-3)


@given(st.integers(-12, 12), st.integers(-12, 12))
def test_a_window_is_a_slice_of_the_padded_image(top, left):
    image = np.arange(1, 43).reshape(6, 7)
    padded = np.pad(image, 20)[20 + top : 24 + top, 20 + left : 29 + left]
    np.testing.assert_array_equal(window(image, top, left, 4, 9), padded)


@few
@given(seeds)
def test_each_seed_finds_the_nearest_spot_of_its_group(seed):
    spots = np.random.default_rng(seed).normal(size=(7, 10, 5)).astype(np.float32)
    found = Seeds(spots, 3, [slice(0, 4), slice(4, 10)])
    # The second group's seeds follow the 3 x 4 of the first.
    distances = np.array([cdist(own[4:], spots[1, [6]], "sqeuclidean")[:, 0] for own in spots])
    floor = 0.05 * np.square(spots).sum(axis=2).mean()
    naive = -np.log(distances.min(axis=1) + floor)
    np.testing.assert_allclose(found.nearness[:, 12 + 6 + 2], naive, atol=1e-3)
    assert [found.nearest(image, 20) for image in range(7)] == (4 + distances.argmin(1)).tolist()


@few
@given(st.integers(16, 150), st.integers(16, 150), st.integers(16, 224), st.sampled_from([0, 255]))
def test_images_of_any_shape_give_the_same_number_of_finite_spots(height, width, usual, level):
    image, grids = np.full((height, width, 3), level, np.uint8), grids_for(usual)
    patches, places = find_spots(image, grids)
    assert len(patches) == groups_of(grids)[-1].stop
    assert np.isfinite(inks(patches, places)).all() and places[:, :2].max() < 1


@few
@given(st.integers(6, 89), st.integers(6, 89))
def test_a_dot_is_a_spot_wherever_it_lies(row, column):
    image = np.random.default_rng(0).integers(90, 110, (96, 96, 3), dtype=np.uint8)
    image[row - 1 : row + 2, column - 1 : column + 2] = 255
    assert [row, column] in np.rint(96 * find_spots(image, (5,))[1][:, :2]).tolist()


@pytest.mark.parametrize("seed", range(3))
def test_a_split_is_found_that_no_one_column_shows_and_the_subject_hides(seed):
    generator = np.random.default_rng(seed)
    own, fresh, others = generator.normal(size=(3, 150, 40))
    affected = np.arange(150) < 70
    for table in (own, fresh):
        table[:, :5] += 1.5
        table[affected, 5:25] += 1.3
    scores = fresh @ best_splits(own, others, most=1)[0]
    assert np.mean((scores > best_cuts(scores[:, None])[1]) == affected) > 0.95
