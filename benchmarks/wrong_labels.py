"""The audit's suspects against cleanlab's, on the same embeddings with labels changed at random.

    python benchmarks/wrong_labels.py NAME=FILE.npz ... [--seeds 3] [--most 2000]

Each file holds `embeddings` and `labels`, and may hold `rare`, a mask of rare groups. cleanlab
(pip install cleanlab) gets five-fold probabilities from a logistic regression on standardised
features, with the penalty that gives the least held-out loss. Seed 0 was used in development.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

from featrace.checks.labels.judge import judge_labels

RATES = (0, 0.05, 0.2)


def by_featrace(features, labels):
    return judge_labels(features, labels, np.arange(len(labels))).suspect


def by_cleanlab(features, labels):
    features = scale(features.astype(float)).astype(np.float32)
    models = [LogisticRegression(C=c, max_iter=60, tol=1e-3) for c in (1e-3, 1e-2, 1e-1)]
    tried = [cross_val_predict(m, features, labels, method="predict_proba") for m in models]
    best = max(tried, key=lambda p: np.log(p[np.arange(len(labels)), labels] + 1e-30).sum())
    return find_label_issues(labels, best.astype(float), n_jobs=1)


def trials(name, data, seed, most):
    generator = np.random.default_rng(seed)
    rows = generator.permutation(len(data["labels"]))[:most]
    features, truth = data["embeddings"][rows].astype(np.float32), data["labels"][rows]
    truth = np.unique(truth, return_inverse=True)[1]
    for rate in RATES:
        wrong, count = generator.random(len(rows)) < rate, truth.max() + 1
        labels = (truth + wrong * generator.integers(1, count, len(rows))) % count
        for method in (by_featrace, by_cleanlab):
            start = time.process_time()
            listed = method(features, labels)
            rare = data["rare"][rows] & ~wrong if "rare" in data else None
            yield {
                "set": name,
                "rate": rate,
                "method": method.__name__[3:],
                "listed": listed.mean(),
                "precision": wrong[listed].mean() if rate and listed.any() else np.nan,
                "recall": listed[wrong].mean() if rate else np.nan,
                "of rare": np.nan if rare is None else listed[rare].mean(),
                "seconds": time.process_time() - start,
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--most", type=int, default=2000)
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name, path in (text.split("=") for text in options.sets):
        data, seeds = dict(np.load(path)), range(1, options.seeds + 1)
        rows = [row for seed in seeds for row in trials(name, data, seed, options.most)]
        table = pd.DataFrame(rows).groupby(["set", "rate", "method"]).agg(["mean", "std"])
        print(table.round(3).to_string(), flush=True)


if __name__ == "__main__":
    main()
