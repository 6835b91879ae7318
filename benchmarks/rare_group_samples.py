"""`samples_needed` against plain rules, on real groups that were subsampled to be rare.

    OMP_NUM_THREADS=1 python benchmarks/rare_group_samples.py DATA/cifar10/train [--develop]

A task merges four random classes of an image folder into two, and makes one of the four rare. The
model is a logistic regression on gradient histograms and colours. The truth is the count at which
the rare class reaches the target on 400 other images, found by giving it more samples.

The estimate's constants, and the baseline's multiple, were set with --develop on CIFAR-10. Without
that flag, the images and the tasks are others.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from featrace.stats.sample_size import samples_needed

COMMON, POOL, HELD_OUT, TEST = 300, 900, 40, 400
PRESENT, TARGETS = (12, 25, 50), (0.5, 0.7)
COUNTS = np.geomspace(12, POOL, 10).round().astype(int)
USUAL_MULTIPLE = 8.0


def features(files):
    small = []
    for file in files:
        with Image.open(file) as image:
            image.draft("RGB", (32, 32))
            small.append(np.asarray(image.convert("RGB").resize((32, 32)), np.float32) / 255)
    pixels = np.array(small)
    down, across = np.gradient(pixels.mean(axis=3), axis=(1, 2))
    bins = (np.arctan2(down, across) % np.pi / np.pi * 8).astype(int) % 8
    edges = np.hypot(down, across)[..., None] * np.eye(8, dtype=np.float32)[bins]
    cells = np.concatenate([edges, pixels], axis=3).reshape(-1, 4, 8, 4, 8, 11).mean(axis=(2, 4))
    return np.sqrt(cells).reshape(len(files), -1)


def read_classes(folder, develop):
    size = POOL + HELD_OUT + TEST
    listed = [sorted(path.iterdir()) for path in sorted(folder.iterdir()) if path.is_dir()]
    rows = np.concatenate([features(own[:size] if develop else own[-size:]) for own in listed])
    rows = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    return np.split(PCA(48, whiten=True, svd_solver="full").fit_transform(rows), len(listed))


def cases(classes, seed):
    rng = np.random.default_rng(seed)
    rare, *common = (rng.permutation(classes[i]) for i in rng.permutation(len(classes))[:4])
    pool, held_out, test = np.split(rare, [POOL, POOL + HELD_OUT])
    rest, labels = np.concatenate([own[:COMMON] for own in common]), np.repeat([1, 0, 0], COMMON)

    def margins(members, scored):
        x, y = np.concatenate([rest, members]), np.r_[labels, np.ones(len(members), int)]
        return LogisticRegression(C=0.1).fit(x, y).decision_function(scored)

    for present in PRESENT:
        pool = rng.permutation(pool)
        counts = np.r_[present, COUNTS[present < COUNTS]]
        curve = np.maximum.accumulate([np.mean(margins(pool[:n], test) > 0) for n in counts])
        half = np.mean(margins(pool[: present // 2], held_out) > 0)
        now = np.mean(margins(pool[:present], held_out) > 0)
        # A finding is about a group that fails, and the truth must lie within the pool.
        for target in (target for target in TARGETS if curve[0] + 0.1 < target <= curve[-1]):
            needed = samples_needed(
                lambda kept, pool=pool: margins(pool[kept], held_out), present, target, rng
            )
            more, low, high = (
                np.inf if value is None else value for value in vars(needed).values()
            )
            doublings = max(target - now, 0) / (now - half) if now > half else np.inf
            yield {
                "task": seed,
                "present": present,
                "truth": np.exp(np.interp(target, curve, np.log(counts))),
                "estimate": present + more,
                "low": present + low,
                "high": present + high,
                "as many as a common group": COMMON,
                "a fixed multiple": USUAL_MULTIPLE * present,
                "accuracy linear in log count": present * 2.0 ** min(doublings, 20),
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="one folder of 1,340 or more images a class")
    parser.add_argument("--develop", action="store_true")
    parser.add_argument("--tasks", type=int, default=30)
    options = parser.parse_args()
    classes, first = read_classes(options.folder, options.develop), 0 if options.develop else 1000
    table = pd.DataFrame(
        case for seed in range(first, first + options.tasks) for case in cases(classes, seed)
    )
    truth, rules = table["truth"], ["estimate", *table.columns[-3:]]
    print(f"{len(table)} cases of {table['task'].nunique()} tasks")
    print(f"The median multiple needed is {(truth / table['present']).median():.1f}.")
    errors = np.log(
        table[rules].clip(upper=100 * table["present"], axis=0).div(truth, axis=0)
    ).abs()
    by_task = errors.groupby(table["task"]).mean()
    for rule in rules:
        lead = by_task[rule] - by_task["estimate"]
        print(
            f"{rule:30} off by a median factor of {np.exp(errors[rule].median()):.2f}; within 2 in "
            f"{(errors[rule] <= np.log(2)).mean():.0%}; mean log error over the estimate's "
            f"{lead.mean():+.2f} ± {lead.sem():.2f}"
        )
    covered = truth.between(table["low"], table["high"]).mean()
    width = (table["high"] / table["low"]).median()
    print(f"The 90% interval covers {covered:.0%}, and spans a median factor of {width:.1f}.")


if __name__ == "__main__":
    main()
