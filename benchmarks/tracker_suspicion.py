"""The suspicion score against the plain mean margin of the same training, on human labels.

    python benchmarks/tracker_suspicion.py [--settings NAME ...] [--seeds N] [--per-class N]

The labels are CIFAR-10N's majority vote (Wei et al. 2022) for the first images of each class.
The setting `rare` has the true labels instead, and a tenth as many images of three classes.
The score was developed on other images, with other seeds. Exits 1 if it loses in any run, or if
a quarter of the rare classes' images are suspects.
"""

import argparse
import os
from pathlib import Path

import cifar_data
import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score

from featrace import Tracker
from featrace.training.augmentations import crop, flip
from featrace.training.loop import Recipe, fit
from featrace.training.models import build_model, seeded

RARE_CLASSES = (7, 8, 9)
SETTINGS = {
    "short": (Recipe(epochs=12), None),
    "augmented": (Recipe(epochs=12), lambda images, draws: flip(crop(images, draws), draws)),
    "to-fit": (Recipe(epochs=30, weight_decay=5e-4), None),
    "rare": (Recipe(epochs=12), None),
}


def human_labelled(per_class):
    """Images, the annotators' labels, and the true ones."""
    classes = cifar_data.CLASSES
    images = np.concatenate([cifar_data.load("train", name, 0, per_class) for name in classes])
    table = pd.read_csv(Path(os.environ["FEATRACE_DATA"]) / "cifar10n-labels.csv.gz", index_col=0)
    table = table.loc[[f"train/{name}/{i:04}.jpg" for name in classes for i in range(per_class)]]
    labels = np.array([classes.index(name) for name in table["human_label"]])
    return images, labels, np.repeat(range(len(classes)), per_class)


def one_run(images, labels, true, setting, seed):
    if setting == "rare":
        kept = ~np.isin(true, RARE_CLASSES) | (np.arange(len(true)) % 10 == 0)
        images, labels, true = images[kept], true[kept], true[kept]
    recipe, transform = SETTINGS[setting]
    with seeded(seed):
        model = build_model("small", 10, 32)
    tracker = Tracker()
    hooks = {"on_batch": tracker.log, "on_epoch": lambda epoch: tracker.end_epoch()}
    fit(model, images, labels, recipe, seed=seed, transform=transform, **hooks)
    samples, wrong = tracker.samples(), labels != true
    figures = {
        "setting": setting,
        "train_accuracy": tracker.run()["train_accuracy"],
        "flagged": samples["suspect"].mean(),
    }
    if setting == "rare":
        return figures | {"rare_flagged": samples["suspect"][np.isin(true, RARE_CLASSES)].mean()}
    plain, ours = (roc_auc_score(wrong, s) for s in (-samples["margin"], samples["suspicion"]))
    return figures | {
        "margin": plain,
        "suspicion": ours,
        "gain": ours - plain,
        "precision": wrong[samples["suspect"]].mean(),
        "recall": samples["suspect"][wrong].mean(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--per-class", type=int, default=1000)
    options = parser.parse_args()
    torch.set_num_threads(1)
    images, labels, true = human_labelled(options.per_class)
    runs = pd.DataFrame(
        one_run(images, labels, true, setting, seed)
        for setting in options.settings
        for seed in range(options.seeds)
    )
    print(f"{len(labels):,} images, {(labels != true).mean():.1%} wrongly labelled. Each seed:")
    print(runs.round(3).to_string(index=False))
    print(runs.groupby("setting", sort=False).agg(["mean", "std"]).round(3).T.to_string())
    checked = runs.reindex(columns=["gain", "rare_flagged"])
    raise SystemExit(int((checked["gain"] <= 0).any() or (checked["rare_flagged"] >= 0.25).any()))


if __name__ == "__main__":
    main()
