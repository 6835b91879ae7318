"""Some of a claim's trainings, for when the whole grid costs too much.

    python benchmarks/paper_sample.py spurious-row --p 0.9 --seeds 3

They are put to the claim's judge. A check's power is its chance of passing, if its true mean and
spread are the measured ones.
"""

import argparse
from pathlib import Path

from cifar_data import folder
from scipy import stats

from featrace.jobs.reproduce.catalogue import CLAIMS
from featrace.jobs.reproduce.cells import training_cells
from featrace.jobs.reproduce.judge import trainings
from featrace.jobs.sweep.engine import Execution, run_cells
from featrace.jobs.sweep.journal import open_work
from featrace.runs.folder import claim

RISK = 0.05
# With no row, and with every sample independent. Every comparison needs them.
BASELINE = {"spurious-row": 0.0, "fixed-augmentation": 1.0}


def power(check, seeds):
    """Of the one-sided Student test, from the noncentral t distribution."""
    clearance = min(check.value - check.low, check.high - check.value)
    shift = clearance / check.standard_error * (seeds / check.seeds) ** 0.5
    return stats.nct.sf(stats.t.isf(RISK, seeds - 1), seeds - 1, shift)


def report(name, scale, runs):
    arms = list(runs.columns.drop(["seed", "accuracy"]))
    accuracy = 100 * runs.pivot(index=arms, columns="seed", values="accuracy")
    print(accuracy.assign(mean=accuracy.mean(axis=1), sd=accuracy.std(axis=1)).round(2).to_string())
    if accuracy.shape[1] == 1:
        return
    finding = CLAIMS[name].judge(runs, scale)
    planned = len({training.seed for training in CLAIMS[name].plan(scale, 0)})
    print(f"{finding.verdict}: {finding.measured}")
    for check, outcome in zip(finding.checks, finding.outcomes, strict=True):
        print(
            f"{outcome:12} {check.what}: {check.value:.4f} ± {check.standard_error:.4f}; "
            f"power {power(check, check.seeds):.0%}, or {power(check, planned):.0%} "
            f"with {planned} seeds"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("claim", choices=BASELINE)
    parser.add_argument("--p", nargs="+", type=float, required=True, help="values from its grid")
    parser.add_argument("--scale", choices=["laptop", "paper"], default="paper")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--out", type=Path, default="runs/paper-sample", help="kept, to resume")
    options = parser.parse_args()
    shares = {BASELINE[options.claim], *options.p}
    grid = training_cells(CLAIMS[options.claim], options.scale, 0, str(folder()), None, "auto")
    if unknown := shares - {cell.settings["training"].arm["p"] for cell in grid}:
        raise SystemExit(f"No training has p = {min(unknown)}.")
    cells = [
        cell
        for cell in grid
        if (training := cell.settings["training"]).seed < options.seeds
        and training.arm["p"] in shares
    ]
    with claim(options.out, overwrite=True) as run_folder:
        work, finished = open_work(run_folder, fresh=False)
        outcomes = run_cells(cells, finished, work, Execution(options.workers, threads=1))
    if failures := [outcome.traceback for outcome in outcomes.values() if outcome.failure]:
        raise SystemExit(failures[0])
    report(options.claim, options.scale, trainings(cells, outcomes))


if __name__ == "__main__":
    main()
