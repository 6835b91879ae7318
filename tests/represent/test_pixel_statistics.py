import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from featrace.modalities.images.editing.editors import harmonic_filler
from featrace.modalities.images.pixels import statistics
from featrace.modalities.images.pixels.batch import ImageBatch, blurred, high_pass
from featrace.modalities.images.pixels.maps import MAPS

sides = st.integers(16, 41)


def noise(height, width):
    return np.random.default_rng(0).integers(256, size=(3, 3, height, width), dtype=np.uint8)


@given(sides, sides)
def test_matrix_filters_equal_convolutions(height, width):
    images = noise(height, width).astype(np.float32)
    cross = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])[None, None] / 4
    expected = images - ndimage.convolve(images, cross, mode="nearest")
    np.testing.assert_allclose(high_pass(images), expected, atol=1e-3)
    box = ndimage.uniform_filter(images, (1, 1, 7, 7))
    np.testing.assert_allclose(blurred(images, 7)[..., 3:-3, 3:-3], box[..., 3:-3, 3:-3], atol=1e-3)


def test_histograms_equal_numpys():
    images = noise(16, 20)
    expected = np.histogram(images[2, 1], np.arange(257))[0] / 320
    np.testing.assert_allclose(ImageBatch(images).histogram[2, 1], expected, atol=1e-7)


@given(sides, sides, st.sampled_from([0, 128, 255]))
def test_every_statistic_is_finite_and_ignores_the_rest_of_the_batch(height, width, level):
    images = noise(height, width)
    images[1] = level
    families = tuple(statistics.FAMILIES)
    together = statistics.table(ImageBatch(images), families)
    assert np.isfinite(together).all()
    assert all(np.isfinite(make(ImageBatch(images))).all() for make in MAPS.values())
    np.testing.assert_allclose(
        statistics.table(ImageBatch(images[2:]), families)[0], together[2], atol=2e-3
    )


@given(st.integers(0, 99))
def test_each_filled_pixel_is_the_mean_of_its_neighbours(seed):
    generator = np.random.default_rng(seed)
    mask, image = generator.random((9, 13)) < 0.4, generator.random((1, 9, 13))
    rim, filler = harmonic_filler(mask)
    image[:, mask] = image[:, rim] @ filler
    assert np.abs(high_pass(image)[:, mask]).max() == pytest.approx(0, abs=1e-5)
