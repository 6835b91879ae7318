"""How often each 95% interval holds the truth, in a seeded simulation.

    python benchmarks/interval_coverage.py [--draws 2000] [--accuracies 0.65 0.95]

The classes' true accuracies are spread evenly over the given range. A copy gets the answer of its
original four times in five. The second model is 5 points worse, and errs mostly where the first
does. "Plain" is Wilson's interval on the number of images, as if none were a copy.
"""

import argparse

import numpy as np
from scipy import stats

from featrace.stats.accuracy import Sample, accuracy, difference, unpaired_difference

SHAPES = ((2, 200), (10, 20), (37, 4), (100, 2), (102, 1))
GAP, LIKE_THE_ORIGINAL, LIKE_THE_FIRST = 0.05, 0.8, 0.7


def coverage(n_classes, size, copies, accuracies, draws):
    generator = np.random.default_rng([n_classes, copies, 1])
    original = np.repeat(np.arange(n_classes * size), copies)
    labels, by_class = original // size, np.linspace(*accuracies, n_classes)
    sample, chances, truth = Sample.of(labels, original), by_class[labels], by_class.mean()

    def luck():
        shared, own = generator.random((2, len(original)))
        return np.where(generator.random(len(original)) < LIKE_THE_ORIGINAL, shared[original], own)

    covered = []
    for _ in range(draws):
        first = luck()
        alike = generator.random(len(first))[original] < LIKE_THE_FIRST
        right, worse = first < chances, np.where(alike, first, luck()) < chances - GAP
        single = accuracy(right, sample)
        plain = stats.binomtest(right.sum(), len(right)).proportion_ci(method="wilson")
        intervals = (
            (single.interval, truth),
            (difference(right, worse, sample).interval, GAP),
            (unpaired_difference(single, accuracy(luck() < chances, sample)).interval, 0),
            (plain, truth),
        )
        covered.append([low <= value <= high for (low, high), value in intervals])
    return np.mean(covered, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=int, default=2000)
    parser.add_argument("--accuracies", nargs=2, type=float, default=[0.65, 0.95])
    options = parser.parse_args()
    print("| Classes | Images each | Copies | Accuracy | Paired | Unpaired | Plain |")
    for n_classes, size in SHAPES:
        for copies in (1, 5):
            shares = coverage(n_classes, size, copies, options.accuracies, options.draws)
            cells = [n_classes, size, copies, *(f"{100 * share:.1f}" for share in shares)]
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
