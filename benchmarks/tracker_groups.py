"""The Tracker's verdicts on multi-view data, where the filters show what fitted each view.

    OMP_NUM_THREADS=1 python benchmarks/tracker_groups.py

The truth is whether most of a view's training samples owe more of their margin to the view
(learned) or to their own noise (memorised). The Tracker sees only logits. The baseline calls a
group learned if its training samples are fitted, as `learned_at` does.
"""

import argparse

import numpy as np
import pandas as pd
import torch

import featrace
from featrace import multiview

PROBE_SIZE = 300


def tensors(drawn):
    return torch.utils.data.default_collate(list(multiview.MultiViewDataset(drawn)))


def judged(seed):
    """A row for each view of one run, whose sizes, noise and length are drawn from the seed."""
    rng = np.random.default_rng(seed)
    counts = np.array([60, *np.exp(rng.uniform(np.log(2), np.log(40), 2)).round()])
    data = {"d": 1024, "sigma_xi": rng.uniform(2, 3.5), "exact_counts": True, "channels": 16}
    settings = multiview.Settings(n=counts.sum(), rho=counts / counts.sum(), **data)
    drawn = multiview.draw(settings, seed, explicit=True)
    fresh = multiview.Settings(n=PROBE_SIZE, rho=[1 / 3] * 3, **data)
    probe = multiview.draw(fresh, seed + 10**6, explicit=True)
    network, (x, y) = multiview.PatchNetwork(drawn.filters), tensors(drawn)
    optimiser, steps = torch.optim.SGD(network.parameters(), lr=4), int(rng.integers(150, 300))
    tracker = featrace.Tracker(
        model=network,
        probe=tensors(probe),
        probe_groups=probe.views,
        groups=drawn.views,
        probe_steps=(),
        probe_every=0,
    )
    for step in range(steps):
        logits = network(x)
        # The verdict is that of the latest epoch, so the earlier ones need no record.
        if step == steps - 1:
            tracker.log(torch.arange(len(y)), logits, y)
        optimiser.zero_grad()
        torch.nn.functional.softplus(-y * logits).mean().backward()
        optimiser.step()
    tracker.end_epoch()
    tracker.measure()
    with torch.no_grad():
        by_view = (y * network(x[:, :1]) > y * network(x[:, 1:])).numpy()
    for view, group in enumerate(tracker.run()["group_verdicts"]):
        yield {
            "seed": seed,
            "truth": "learned" if by_view[drawn.views == view].mean() > 0.5 else "memorised",
            "verdict": group["verdict"],
            "baseline": "learned" if group["training_accuracy"] >= 0.9 else "not learned",
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=60)
    parser.add_argument("--first-seed", type=int, default=100)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.runs)
    table = pd.DataFrame(row for seed in seeds for row in judged(seed))
    print(pd.crosstab(table["truth"], table["verdict"]).to_string())
    for column in ("verdict", "baseline"):
        right = table[column] == table["truth"]
        wrong = table[column].isin(["learned", "memorised"]) & ~right
        print(
            f"{column}: of {len(seeds)} runs, {(~wrong).groupby(table['seed']).all().sum()} have "
            f"no wrong call, and {right.groupby(table['seed']).all().sum()} name every view rightly"
        )


if __name__ == "__main__":
    main()
