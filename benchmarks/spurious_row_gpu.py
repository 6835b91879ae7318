"""A part of spurious-row's paper scale, trained side by side on one GPU and put to its judge.

    python benchmarks/spurious_row_gpu.py --p 0.6 0.8 --seeds 5 --merge 2 --compile

Each seed's accuracies are added to --out, so a second call goes on, or only judges.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd
import side_by_side
import torch
from cifar_data import folder
from paper_sample import report

from featrace.jobs.reproduce.claims.networks.spurious_row import CLAIM
from featrace.jobs.reproduce.experiments import spurious_row
from featrace.jobs.reproduce.experiments.bench import Bench
from featrace.training.batches import choose_device
from featrace.training.loop import Recipe

# The nearest to 128 that divides the 10,000 images. The paper gives no batch size.
BATCH_SIZE = 125


def planned(shares, seed):
    return [
        training
        for training in CLAIM.plan("paper", seed)
        if training.seed == seed and training.arm["p"] in (0, *shares)
    ]


def member(training, data):
    bench = Bench(training, data, torch.device("cpu"), None)
    prepared = spurious_row.prepare(bench, **training.arm)
    return side_by_side.Member(bench.network(2), *prepared, training.seed)


def train_seed(options, seed, forward):
    """A row for each of one seed's trainings."""
    trainings = planned(options.p, seed)
    recipe = replace(Recipe(**trainings[0].recipe), batch_size=BATCH_SIZE)
    members = [member(training, options.data or str(folder())) for training in trainings]
    device = choose_device(options.device)
    accuracies = side_by_side.train(members, recipe, device, options.merge, forward)
    table = pd.DataFrame([training.arm for training in trainings])
    table[["cat_row", "dog_row"]] = table.pop("rows").tolist()
    return table.assign(seed=seed, accuracy=accuracies)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--p", nargs="+", type=float, default=[0.6, 0.8], help="from its grid")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--merge", type=int, default=1, help="trainings in one wide network")
    parser.add_argument("--compile", action="store_true", help="fuse kernels with torch.compile")
    parser.add_argument("--data", help="CIFAR-10; by default it is found through FEATRACE_DATA")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--out", type=Path, default="runs/spurious-row.csv")
    options = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    forward = torch.compile(side_by_side.logits_of, dynamic=False, disable=not options.compile)
    options.out.parent.mkdir(parents=True, exist_ok=True)
    runs = pd.read_csv(options.out) if options.out.exists() else pd.DataFrame()
    if len(runs) and set(runs["p"]) != {0, *options.p}:
        raise SystemExit(f"{options.out} holds other values of p. Give another --out.")
    for seed in range(len(set(runs.get("seed", []))), options.seeds):
        start = time.perf_counter()
        runs = pd.concat([runs, train_seed(options, seed, forward)], ignore_index=True)
        runs.to_csv(options.out, index=False, float_format="%.4g")
        print(f"seed {seed}: {time.perf_counter() - start:.0f} s", flush=True)
    rows = list(zip(runs.pop("cat_row"), runs.pop("dog_row"), strict=True))
    report(CLAIM.name, "paper", runs.assign(rows=rows))


if __name__ == "__main__":
    main()
