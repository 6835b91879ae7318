"""Remedies take images as other libraries hold them, and give them back in that form."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from featrace import InputError, Run, augment
from featrace.training import augmentations
from featrace.training.augmentations import TRANSFORMS

RELEASED_RUN = Run.load(Path(__file__).parents[1] / "fixtures/format-1/audit")


def pixels(*shape):
    return np.random.default_rng(0).integers(40, 216, shape, dtype=np.uint8)


def remedy(name):
    if name == "cue_shuffle":
        return augment.from_run(RELEASED_RUN, name, seed=1)
    return augment.Augmentation(name, seed=1)


@pytest.mark.parametrize("name", [*TRANSFORMS, "cue_shuffle"])
@settings(max_examples=8)
@given(height=st.integers(1, 40), width=st.integers(5, 40), channels=st.sampled_from([1, 3]))
def test_every_form_gives_the_pixels_that_a_tensor_does(name, height, width, channels):
    image = pixels(height, width, channels)
    expected = remedy(name)(torch.from_numpy(image).permute(2, 0, 1)).permute(1, 2, 0).numpy()
    plain = image[..., 0] if channels == 1 else image
    picture = remedy(name)(Image.fromarray(plain))
    assert picture.mode == ("L" if channels == 1 else "RGB") and picture.size == (width, height)
    results = [
        np.atleast_3d(picture),
        remedy(name)(image),
        remedy(name)(image[None])[0],
        np.atleast_3d(remedy(name)(image=plain)["image"]),
        remedy(name)(image.astype(np.uint16) * 257) / 257,
        remedy(name)(image / 255) * 255,
    ]
    for result in results:
        np.testing.assert_allclose(result.astype(float), expected, atol=1)


@pytest.mark.parametrize("name", TRANSFORMS)
def test_grey_images_stay_grey_beside_coloured_ones(name):
    images = pixels(8, 12, 12, 3)
    images[::2] = images[::2, :, :, :1]
    changed = augment.Augmentation("rotation", name, seed=0)(images).astype(int)
    tint = np.ptp(changed, axis=3).max(axis=(1, 2))
    assert (tint[::2] == 0).all() and (tint[1::2] > 0).all()


@pytest.mark.parametrize(
    ("mode", "returned"), [("RGBA", "RGB"), ("P", "RGB"), ("LA", "L"), ("I;16", "I;16")]
)
def test_other_modes_come_back_grey_or_rgb(mode, returned):
    changed = augment.Augmentation("flip")(Image.new(mode, (9, 7)))
    assert (changed.mode, changed.size) == (returned, (9, 7))
    assert np.asarray(changed).min() == (255 if "A" in mode else 0)


def test_a_large_image_is_blurred_as_the_matrix_would(monkeypatch):
    images = torch.from_numpy(pixels(6, 3, 20, 31)) / 255
    by_matrix = augment.Augmentation("blur", seed=0)(images)
    monkeypatch.setattr(augmentations, "_LARGEST_FOR_A_MATRIX", 0)
    torch.testing.assert_close(augment.Augmentation("blur", seed=0)(images), by_matrix)


def test_other_targets_pass_through_unless_the_image_would_move():
    image, mask = pixels(8, 8, 3), np.eye(8)
    result = augment.Augmentation("noise")(image=image, mask=mask, label=3)
    assert result["mask"] is mask and result["label"] == 3 and (result["image"] != image).any()
    with pytest.raises(InputError, match="cannot move mask"):
        augment.Augmentation("crop")(image=image, mask=mask)


@pytest.mark.parametrize("shape", [(6, 9), (6, 9, 3)])
@pytest.mark.parametrize(
    "step",
    [
        lambda *, image: {"image": image[:, ::-1]},
        lambda array: array.astype(np.uint8)[:, ::-1],
        lambda picture: picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    ],
)
def test_a_step_of_another_library_gets_its_own_form(step, shape):
    image = pixels(*shape)
    np.testing.assert_array_equal(augment.Augmentation(step)(image), image[:, ::-1])


def test_arrays_are_mixed_with_their_labels():
    labels = np.arange(20) % 2
    images = np.ones((20, 8, 8, 3), np.float32) * labels[:, None, None, None]
    mixed, targets = augment.Augmentation("mixup", n_classes=2, seed=0)(images, labels)
    np.testing.assert_allclose(mixed.mean(axis=(1, 2, 3)), targets[:, 1], atol=1e-6)


@pytest.mark.parametrize("name", ["noise", "cue_shuffle"])
def test_normalised_images_are_warned_of_once(name):
    augmentation, images = remedy(name), torch.linspace(-2, 2, 3 * 64).view(3, 8, 8)
    with pytest.warns(UserWarning, match="needs pixels in 0..1") as warned:
        augmentation(images), augmentation(images)
    assert len(warned) == 1


@pytest.mark.parametrize(
    ("images", "message"),
    [("cat.jpg", "cannot take a str"), (np.zeros((8, 8), int), "int64"), (np.zeros(8), "shape")],
)
def test_what_is_no_image_is_named(images, message):
    with pytest.raises(InputError, match=message):
        augment.Augmentation("flip")(images)


def test_the_sampler_draws_files_by_the_audits_weights():
    table = pd.DataFrame({"file": ["a/1.png", "b/1.png"], "weight": [1.0, 9.0]})
    run = Run({"kind": "audit"}, {"weights": table, "manifest": table})
    files = ["/data/b/1.png", Path("data/a/1.png"), "C:\\data\\a\\1.png"] * 1000
    drawn = np.array(list(augment.sampler(run, files, seed=0)))
    assert len(drawn) == 3000 and np.mean(drawn % 3 == 0) == pytest.approx(9 / 11, abs=0.03)
    with pytest.raises(InputError, match=r"did not see 'c/1\.png'"):
        augment.sampler(run, ["c/1.png"])


def test_the_sampler_only_shuffles_unless_weighing_is_recommended_or_asked_for():
    found = pd.DataFrame({"file": ["a.png", "b.png"], "weight": [1.0, 9.0]})
    run = Run({"kind": "audit"}, {"weights": found, "manifest": found.assign(weight=1.0)})
    nothing_found = Run({"kind": "audit"}, run.tables | {"weights": found[:0]})
    files = ["a.png", "b.png"] * 500
    for own in (run, nothing_found, RELEASED_RUN):
        drawn = list(augment.sampler(own, files, seed=0))
        assert drawn != sorted(drawn) == list(range(1000))
    drawn = np.array(list(augment.sampler(run, files, remedy="rebalance", seed=0)))
    assert np.mean(drawn % 2) == pytest.approx(0.9, abs=0.03)
    assert len(set(augment.sampler(nothing_found, files, remedy="rebalance"))) == 1000
