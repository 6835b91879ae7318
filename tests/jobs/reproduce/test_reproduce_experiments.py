from dataclasses import replace

import numpy as np
import pytest
import torch

from featrace.jobs.reproduce.catalogue import CLAIMS
from featrace.jobs.reproduce.experiments import bench, noisy_labels
from featrace.jobs.reproduce.experiments.fixed_augmentation import with_copies
from featrace.jobs.reproduce.experiments.spurious_row import RowCue
from featrace.jobs.reproduce.experiments.unbalanced_views import sample
from featrace.plant.patterns import add_row
from featrace.training import loop
from featrace.training.batches import predict


def shown(images, rows, marked, pattern, augmentation):
    cue = RowCue(rows, marked, pattern, augmentation)
    generator = torch.Generator().manual_seed(0)
    batch = cue(torch.tensor(images) / 255, torch.arange(len(images)), generator)
    return (255 * batch).round().byte().numpy()


def test_the_row_is_the_planted_one_cropped_to_the_centre():
    generator = np.random.default_rng(0)
    images = generator.integers(256, size=(8, 3, 32, 32), dtype=np.uint8)
    rows, marked = np.array([9, 22] * 4), np.arange(8) < 5
    pattern = generator.normal(0, 25, 32)
    expected = np.where(marked[:, None, None, None], add_row(images, rows, pattern), images)
    assert (shown(images, rows, marked, pattern, "none") == expected[..., 2:30, 2:30]).all()


@pytest.mark.parametrize("augmentation", ["jitter", "crop"])
def test_both_augmentations_spread_row_9_over_5_to_9_and_only_crop_moves_the_image(augmentation):
    images = np.zeros((200, 3, 32, 32), np.uint8)
    images[:, 1] = np.arange(32)[:, None]
    batch = shown(images, np.full(200, 9), np.ones(200, bool), np.full(32, 50), augmentation)
    assert set(batch[:, 0, :, 0].argmax(axis=1)) == {5, 6, 7, 8, 9}
    assert set(batch[:, 1, 0, 0]) == ({2} if augmentation == "jitter" else {0, 1, 2, 3, 4})


def test_copies_cycle_through_the_independent_images():
    generator = np.random.default_rng(0)
    images = generator.integers(50, size=(4, 3, 32, 32), dtype=np.uint8)
    images += 50 * np.arange(1, 5, dtype=np.uint8)[:, None, None, None]
    filled, labels = with_copies(images, np.arange(4), 10, seed=0)
    assert labels.tolist() == [0, 1, 2, 3, 0, 1, 2, 3, 0, 1]
    assert (filled[:4] == images).all()
    assert (filled[:, 0, 16, 16] // 50 - 1 == labels).all()
    assert len(np.unique(filled, axis=0)) == 10


def test_each_synthetic_sample_has_its_label_in_one_pixel_and_noise_elsewhere():
    places = np.arange(3000) % 15
    inputs, labels = sample(places, 0.4, np.random.default_rng(0))
    informative = np.arange(15) == places[:, None]
    pixels = inputs.transpose(0, 2, 1)
    assert (pixels[informative] == 2 * labels[:, None] - 1).all()
    assert pixels[~informative].std() == pytest.approx(0.4, rel=0.02)


def test_label_noise_has_its_stated_share():
    labels, generator = np.arange(20_000) % 10, np.random.default_rng(0)
    assert np.mean(noisy_labels._replace(labels, 0.2, generator) != labels) == 0.2
    swapped = noisy_labels._shuffle(labels, 0.15, generator)
    assert np.mean(swapped != labels) == pytest.approx(0.135, abs=0.003)


@pytest.mark.parametrize(
    ("name", "model", "n_train", "seeds", "decay", "rates"),
    [
        ("spurious-row", "resnet20", 10_000, 5, 0.005, [0.1] * 40 + [0.01] * 40 + [0.001] * 40),
        (
            "fixed-augmentation",
            "resnet20",
            50_000,
            3,
            0.005,
            [0.1] * 80 + [0.01] * 40 + [1e-3] * 40,
        ),
        ("unbalanced-views", "conv1d", 600, 10, 0.05, [0.1] * 100 + [0.01] * 100),
        ("network-double-descent", "resnet18", 50_000, 5, 10**-0.1, [1e-4] * 1000),
        ("margin-penalty", "resnet18", 50_000, 5, 0, [1e-4] * 1000),
    ],
)
def test_paper_scale_has_the_published_settings_and_takes_steps(
    name, model, n_train, seeds, decay, rates
):
    plan = CLAIMS[name].plan("paper", 0)
    last, recipe = plan[-1], loop.Recipe(**plan[-1].recipe)
    assert (last.model, last.n_train, len({each.seed for each in plan})) == (model, n_train, seeds)
    assert (recipe.weight_decay, recipe.momentum) == pytest.approx((decay, 0.9))
    assert [recipe.rate(epoch) for epoch in range(recipe.epochs)] == pytest.approx(rates)

    few = n_train if model == "conv1d" else 10
    short = replace(last, n_train=few, n_test=4, recipe={**last.recipe, "epochs": 2})
    result = bench.run_training(CLAIMS[name].experiment, short, None, "cpu")
    assert 0 <= np.max(result.get("accuracy", result.get("test_error"))) <= 1


def test_the_penalty_narrows_the_margins_of_a_two_class_network(monkeypatch):
    spreads = []

    def spread(model, images, labels):
        logits = predict(model, images)
        spreads.append(np.var((2 * labels - 1) * (logits[:, 1] - logits[:, 0])))
        return 1.0

    monkeypatch.setattr(noisy_labels, "accuracy", spread)
    last = []
    for training in CLAIMS["margin-penalty"].plan("smoke", 0)[:2]:
        longer = replace(training, recipe={**training.recipe, "epochs": 20})
        bench.run_training("noisy_labels", longer, None, "cpu")
        last.append(spreads[-1])
    assert last[1] < last[0] / 3


def test_a_training_that_is_stopped_goes_on_to_the_same_curve(tmp_path, monkeypatch):
    training = CLAIMS["network-double-descent"].plan("smoke", 0)[0]
    whole = bench.run_training("noisy_labels", training, None, "cpu")
    save, saved = loop._save, []

    def save_until_stopped(path, model, optimiser, epochs):
        saved.append(epochs)
        if saved == [1, 2, 3, 4]:
            raise KeyboardInterrupt
        save(path, model, optimiser, epochs)

    monkeypatch.setattr(loop, "_save", save_until_stopped)
    with pytest.raises(KeyboardInterrupt):
        bench.run_training("noisy_labels", training, None, "cpu", tmp_path)
    assert bench.run_training("noisy_labels", training, None, "cpu", tmp_path) == whole
    assert saved[:6] == [1, 2, 3, 4, 4, 5]
