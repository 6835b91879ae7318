"""A part of a claim's paper scale, trained side by side on one GPU and put to the claim's judge.

python benchmarks/paper_sample.py spurious-row --p 0.6 0.8 --seeds 5
python benchmarks/paper_sample.py margin-penalty --images 10000 --epochs 100 --seeds 4
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import side_by_side
import torch
from cifar_data import folder

from featrace.jobs.reproduce.catalogue import CLAIMS
from featrace.jobs.reproduce.experiments import noisy_labels, spurious_row
from featrace.jobs.reproduce.experiments.bench import Bench
from featrace.training.batches import choose_device
from featrace.training.loop import Recipe

# The nearest to 128 that divides 10,000 and 50,000.
BATCH_SIZE = 125
MEASUREMENTS = 50


def member(claim, training, data):
    bench, arm = Bench(training, data, torch.device("cpu"), None), training.arm
    if claim == "spurious-row":
        return side_by_side.Member(
            bench.network(2), *spurious_row.prepare(bench, **arm), training.seed
        )
    seen, unseen, transform = noisy_labels.prepare(bench, arm["noise"], arm["n_classes"])

    def edit(images, _, generator):
        return transform(images, generator)

    return side_by_side.Member(bench.network(2), seen, unseen, edit, training.seed, arm["penalty"])


def train_seed(options, seed, forward):
    """A row for each of one seed's trainings."""
    trainings = [
        replace(each, n_train=options.images or each.n_train)
        for each in CLAIMS[options.claim].plan("paper", seed)
        if each.seed == seed and each.arm.get("p", 0) in (0, *options.p)
    ]
    recipe = Recipe(**trainings[0].recipe)
    recipe = replace(recipe, batch_size=BATCH_SIZE, epochs=options.epochs or recipe.epochs)
    members = [member(options.claim, each, options.data or str(folder())) for each in trainings]
    epochs = {recipe.epochs}
    if options.claim == "margin-penalty":
        epochs = set(np.geomspace(1, recipe.epochs, MEASUREMENTS).round())
    device = choose_device(options.device)
    curves = pd.DataFrame(
        side_by_side.train(members, recipe, device, options.merge, epochs, forward)
    )
    return [
        {**each.arm, "seed": seed, "accuracy": curve.iloc[-1]}
        | {"epoch": list(curve.index), "test_error": list(1 - curve)}
        for each, (_, curve) in zip(trainings, curves.iterrows(), strict=True)
    ]


def report(claim, runs):
    if claim == "spurious-row":
        runs = runs.assign(rows=runs["rows"].map(tuple))
        cells = (100 * runs.set_index(["rows", "p", "augmentation"])["accuracy"]).groupby(
            level=[0, 1, 2]
        )
        print(cells.agg(["mean", "std"]).unstack().round(1).to_string())
    finding = CLAIMS[claim].judge(runs, "paper")
    print(f"{finding.verdict}: {finding.measured}")
    for check, outcome in zip(finding.checks, finding.outcomes, strict=True):
        print(f"{outcome:12} {check.what}: {check.value:.4f} ± {check.standard_error:.4f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("claim", choices=["spurious-row", "margin-penalty"])
    parser.add_argument("--p", nargs="+", type=float, default=[0.6, 0.8], help="from its grid")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--images", type=int, help="fewer training images than published")
    parser.add_argument("--epochs", type=int, help="fewer epochs than published")
    parser.add_argument("--merge", type=int, default=1, help="trainings in one wide network")
    parser.add_argument("--compile", action="store_true", help="fuse kernels with torch.compile")
    parser.add_argument("--data", help="CIFAR-10; by default it is found through FEATRACE_DATA")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--out", type=Path, default="runs/paper-sample", help="kept, to resume")
    options = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    forward = torch.compile(side_by_side.logits_of, dynamic=False, disable=not options.compile)
    name = f"{options.claim}-{'-'.join(map(str, [*options.p, options.images, options.epochs]))}"
    options.out.mkdir(parents=True, exist_ok=True)
    path = options.out / f"{name}.parquet"
    runs = pd.read_parquet(path) if path.exists() else pd.DataFrame()
    for seed in range(len(set(runs.get("seed", []))), options.seeds):
        start = time.perf_counter()
        rows = train_seed(options, seed, forward)
        runs = pd.concat([runs, pd.DataFrame(rows)], ignore_index=True)
        runs.to_parquet(path)
        print(
            f"seed {seed}: {len(rows)} trainings in {time.perf_counter() - start:.0f} s", flush=True
        )
    report(options.claim, runs)


if __name__ == "__main__":
    main()
