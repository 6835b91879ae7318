"""The statistics and the rules that find mild processing, and that name it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import read, scanned, scenes, write_folder
from scipy import fft

from featrace import plant
from featrace.data.split import split_dataset
from featrace.modalities.images.pixels import statistics
from featrace.modalities.images.pixels.batch import ImageBatch
from featrace.modalities.images.pixels.composition import composition
from featrace.modalities.images.pixels.statistics.bands import by_rank, coefficients
from featrace.modalities.images.pixels.statistics.specks import specks
from featrace.modalities.images.scan.propose.splits import best_splits
from featrace.modalities.images.scan.search import scan
from featrace.stats.cuts import best_cuts

few = settings(max_examples=15)
seeds, sides = st.integers(0, 2**32), st.integers(12, 40)


@few
@given(seeds, sides, sides, st.sampled_from([np.uint8, np.float32]))
def test_block_coefficients_equal_scipys(seed, height, width, dtype):
    images = np.random.default_rng(seed).integers(256, size=(2, height, width)).astype(dtype)
    found = coefficients(images[:, 4:, 4:])
    for index, row, column in np.ndindex(found.shape[:3]):
        block = images[index, 4 + 8 * row :, 4 + 8 * column :][:8, :8].astype(float)
        naive = fft.dctn(block, norm="ortho").ravel()
        np.testing.assert_allclose(found[index, row, column], naive, atol=0.01)


@few
@given(seeds)
def test_means_by_rank_are_means_of_sorted_slices(seed):
    bands = np.random.default_rng(seed).normal(size=(2, 3, 20))
    found = by_rank(bands, bands[:, 0], ((0, 0.25), (0.5, 1)))[1, 2]
    ordered = bands[1, 2, np.argsort(bands[1, 0])]
    np.testing.assert_allclose(found, [ordered[:5].mean(), ordered[10:].mean()], atol=1e-6)


def test_specks_are_counted_and_lines_and_edges_are_not():
    images = np.full((2, 3, 48, 48), 150, np.uint8)
    images[:, :, :, 30], images[:, :, 40:] = 20, 60
    images[1, :, 5:30:8, 10] = 100
    counts = specks(ImageBatch(images))["dark specks within 3 px, 32 levels deep"]
    np.testing.assert_allclose(np.exp(counts) - 3, [0, 4], atol=1e-6)


def test_working_copies_of_several_shapes_keep_their_rows():
    pixels = scenes((2, 2), size=48)[0]
    shapes = [(48, 48), (40, 48), (48, 48), (5, 48)]
    copies = [
        own.transpose(1, 2, 0)[:h, :w].copy() for own, (h, w) in zip(pixels, shapes, strict=True)
    ]
    families = tuple(statistics.OF_THE_COPY)
    alone = [statistics.table(ImageBatch(pixels[:1], None, [own]), families)[0] for own in copies]
    together = statistics.table(ImageBatch(pixels, None, copies), families)
    np.testing.assert_allclose(together, alone, atol=2e-3)


def test_composition_follows_the_picture_and_not_its_processing():
    pixels = scenes((20, 20), size=64)[0]
    before = composition(pixels)

    def moved(images):
        return np.mean(np.square((composition(images) - before) / before.std(axis=0)))

    assert moved(plant.inject(plant.inject(pixels, "haze"), "sensor_noise")) < 0.1
    assert moved(pixels[::-1]) > 1


def test_a_split_is_found_behind_a_clearer_one():
    generator = np.random.default_rng(0)
    own, fresh, others = generator.normal(size=(3, 160, 30))
    subject, affected = np.arange(160) % 2 == 0, np.arange(160) < 70
    for table in (own, fresh):
        table[subject, :4] += 7
        table[affected, 10:13] += 3.5
    scores = fresh @ np.transpose(best_splits(own, others, most=2))
    upper = scores > best_cuts(scores)[1]
    assert np.mean(upper[:, 0] == subject) > 0.95 and np.mean(upper[:, 1] == affected) > 0.95


def only_flagged(source):
    (artefact,) = (own for own in scanned(source, shrunk=False) if own.flagged)
    return artefact


def test_pale_colours_are_not_called_black_and_white():
    pixels, labels = scenes((150, 150))
    where = plant.choose(labels, 1, 0.5)
    grey = np.einsum("c,nchw->nhw", [0.299, 0.587, 0.114], pixels[where])[:, None]
    pixels[where] = np.rint(grey + 0.2 * (pixels[where] - grey))
    assert only_flagged((pixels, labels)).name == "faded in colour"


@pytest.mark.parametrize("label", [0, 1])
def test_compression_of_a_whole_class_is_named_and_put_on_that_class(tmp_path, label):
    pixels, labels = scenes((60, 60), size=72)
    qualities = np.where(labels == label, 60, 92).tolist()
    write_folder(tmp_path, pixels, labels, save=lambda i: (".jpg", {"quality": qualities[i]}))
    artefact = only_flagged(tmp_path)
    assert (artefact.family.name, artefact.target) == ("compression", label)
    assert "compressed" in artefact.name


def test_what_goes_with_a_class_on_one_half_only_is_no_artefact():
    pixels, labels = scenes((150, 150))
    pixels[:, :, 5, 5] = 255
    dataset, images = read((pixels, labels))
    split = split_dataset(dataset, "scan", seed=0)
    # A few dark images propose the statistic. Both classes have as many slightly dim ones.
    for half, label, count, lightest in (
        (split.selection, 1, 4, 60),
        (split.selection, 0, 20, 240),
        (split.confirmation, 1, 20, 240),
    ):
        rows = half[dataset.labels[half] == label][:count]
        images.small[rows] = images.small[rows].clip(0, lightest)
    artefacts, candidates = scan(images, dataset.labels, split, 0, shrunk=True)
    assert any(candidate.flagged for candidate in candidates)
    assert not any(artefact.flagged for artefact in artefacts)
