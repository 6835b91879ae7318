import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageEnhance, ImageOps
from scenes import photographs, read, scenes
from scipy import ndimage
from sklearn.datasets import load_digits

from featrace.data.duplicates import find_duplicates, leaked_from
from featrace.data.links import Links, without_bridges
from featrace.modalities.images.duplicates.in_images import near_images
from featrace.modalities.images.duplicates.landmarks import alignments, find_landmarks
from featrace.modalities.near_embeddings import near_embeddings
from featrace.stats.neighbours import Index


def recompressed(image):
    image.save(file := io.BytesIO(), "JPEG", quality=50)
    return Image.open(file)


EDITS = {
    "mirrored": ImageOps.mirror,
    "cropped": lambda image: image.crop((9, 3, 61, 58)).resize(image.size),
    "turned": lambda image: image.rotate(17, Image.Resampling.BILINEAR),
    "on its side": lambda image: image.rotate(90),
    "rescaled": lambda image: image.resize((44, 44)).resize(image.size),
    "recoloured": lambda image: ImageEnhance.Contrast(image.convert("L")).enhance(1.3),
    "recompressed": recompressed,
}


def copies_in(pixels, labels, **options):
    dataset, images = read((pixels, labels), **options)
    return find_duplicates(dataset, lambda rows: near_images(images, dataset, rows, None, []))


def edited(pixels, edit):
    images = [edit(Image.fromarray(image.transpose(1, 2, 0))).convert("RGB") for image in pixels]
    return np.array(images).transpose(0, 3, 1, 2)


@pytest.mark.parametrize("edit", EDITS)
def test_edited_copies_are_joined_and_nothing_else(edit):
    pixels, labels = scenes([30, 30], size=64)
    pixels = np.concatenate([pixels, edited(pixels[:20], EDITS[edit])])
    sets = copies_in(pixels, np.r_[labels, labels[:20]]).sets
    assert (sets[:20] == sets[60:]).sum() >= 19 and len(set(sets[:60])) == 60


def test_small_photographs_are_told_from_their_copies(cifar):
    pixels, labels = photographs(cifar, ["cat", "ship"], 150)
    copies = edited(pixels[::6], lambda i: ImageOps.mirror(i.crop((2, 1, 31, 29)).resize(i.size)))
    sets = copies_in(np.concatenate([pixels, copies]), np.r_[labels, labels[::6]]).sets
    assert (sets[:300:6] == sets[300:]).mean() >= 0.95 and len(set(sets[:300])) >= 298


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_landmarks_survive_turns_and_mirrors_and_tell_which_it_was(quarters, mirror):
    image = scenes([1], size=64)[0][0, 1]
    moved = np.rot90(image[:, ::-1] if mirror else image, -quarters)
    landmarks = find_landmarks(np.array([image, moved]), n_blobs=4)
    first, second = (np.flatnonzero(landmarks.images == k)[:1] for k in (0, 1))
    invariants = landmarks.invariants()
    assert invariants[first] == pytest.approx(invariants[second], abs=0.01)
    turn = np.linalg.matrix_power([[0, -1], [1, 0]], quarters) @ np.diag([1 - 2 * mirror, 1])
    assert alignments(landmarks, first, second)[0] == pytest.approx(np.c_[turn, [0, 0]], abs=1e-4)


def test_the_frames_of_a_video_are_one_set():
    generator, frames = np.random.default_rng(0), []
    for scene in scenes([6, 6], size=96)[0]:
        for step in range(8):
            noise = generator.normal(0, 3, (64, 64))
            frames.append(
                (scene[:, 2 * step : 64 + 2 * step, step : 64 + step] + noise).clip(0, 255)
            )
    sets = copies_in(np.array(frames, np.uint8), np.repeat([0, 1], 48)).sets.reshape(12, 8)
    assert (sets == sets[:, :1]).all() and len(set(sets[:, 0])) == 12


def test_a_class_of_plain_shapes_or_blank_images_is_never_one_set():
    generator, images = np.random.default_rng(0), []
    for index in range(80):
        draw = ImageDraw.Draw(image := Image.new("RGB", (64, 64)))
        x, y, side = generator.integers([2, 2, 25], [22, 22, 40])
        (draw.ellipse, draw.rectangle)[index % 2]((x, y, x + side, y + side), fill="white")
        images.append(np.asarray(image))
    blank = np.arange(80, dtype=np.uint8)[:, None, None, None] * np.ones((1, 64, 64, 3), np.uint8)
    for pixels in (np.array(images), blank):
        assert np.bincount(copies_in(pixels, np.arange(80) % 2).sets).max() <= 16


def test_the_index_agrees_with_an_exact_search_and_with_itself():
    generator = np.random.default_rng(0)
    points = generator.normal(size=(1000, 48))
    points = np.r_[points, points + 0.1 * generator.normal(size=points.shape)]
    distances = -2 * points @ points.T + np.square(points).sum(axis=1)
    first, again = (Index(points).nearest(np.arange(2000), 3) for _ in range(2))
    assert (first[:, 1] == distances.argsort(axis=1)[:, 1]).mean() > 0.98
    assert (first == again).all()


@pytest.mark.parametrize("width", [4, 64])
def test_embeddings_alone_join_only_what_stands_out(width):
    generator = np.random.default_rng(0)
    labels = np.arange(600) % 2
    features = generator.normal(size=(600, width)) + 3 * labels[:, None]
    features[500:] = features[:100] + 0.1 * generator.normal(size=(100, width))
    sets = near_embeddings(features, np.zeros(600, bool)).clusters(600)
    assert len(set(sets[:500])) == 500
    assert (sets[:100] == sets[500:]).mean() == (width == 64)


def test_one_weak_link_does_not_merge_two_videos():
    starts = np.r_[0:5, 6:11]
    videos = Links(starts, starts + 1, np.full(10, 0.7))
    others = Links(np.array([0, 12]), np.array([6, 3]), np.array([0.8, 0.8]))
    sets = without_bridges(videos, others, 13, strong=0.9).clusters(13)
    assert sets[0] != sets[6] and sets[12] == sets[0]
    assert len(set(without_bridges(videos, others, 13, strong=0.8).clusters(13))) == 1


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(-1, 5)), min_size=1, max_size=20))
def test_a_leak_is_a_code_that_an_earlier_split_has(rows):
    order, codes = np.array(rows).T
    leaked = leaked_from(np.array(["train", "validation", "test"])[order], codes)
    for row, source in enumerate(leaked):
        earlier = np.flatnonzero((order < order[row]) & (codes == codes[row]) & (codes >= 0))
        assert source in earlier if len(earlier) else source == -1


def test_where_most_images_are_alike_only_the_identical_are_joined():
    digits = load_digits()
    enlarged = ndimage.zoom(digits.images[:900], (1, 4, 4), order=1, mode="nearest", grid_mode=True)
    pixels = np.repeat(np.rint(15 * enlarged).astype(np.uint8)[:, None], 3, axis=1)
    pixels, labels = np.r_[pixels, pixels[:5] + 1], digits.target[np.r_[:900, :5]] // 5
    assert len(copies_in(pixels, labels).rows) == 10


def test_among_look_alikes_only_pairs_that_stand_clear_of_chance_are_confirmed():
    digits = load_digits()
    pixels, labels = np.kron(digits.images * 15, np.ones((4, 4)))[:500], digits.target[:500]

    def confirmed(images, classes):
        dataset, held = read((images.astype(np.uint8), classes))
        found = near_images(held, dataset, np.arange(len(dataset)), None, [])
        sure = found.links.only(found.links.similarity >= found.confirmed_from)
        return np.abs(sure.first - sure.second), found.confirmed_from

    assert confirmed(pixels, labels)[1] == np.inf
    apart, level = confirmed(np.r_[pixels, pixels[:300] + 9], np.r_[labels, labels[:300]])
    assert level > 0.9 and np.sum(apart == 500) > 270 and np.mean(apart == 500) > 0.95
