"""Each judge, on made-up results where the right verdict is known."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from featrace.jobs.reproduce.catalogue import CLAIMS
from featrace.jobs.reproduce.claim import Check, Finding
from featrace.jobs.reproduce.record import finding_as_data

EPOCHS = np.unique(np.geomspace(1, 800, 120).round())


def through(knots):
    return np.interp(np.log(EPOCHS), np.log([1, 20, 200, 800]), knots)


def judged(name, result, scale="laptop"):
    """The verdict, and the checks that did not pass."""
    generator = np.random.default_rng(0)
    rows = [
        {**each.arm, "seed": each.seed, **result(generator.normal, **each.arm)}
        for each in CLAIMS[name].plan(scale, 0)
    ]
    finding = finding_as_data(CLAIMS[name].judge(pd.DataFrame(rows), scale))
    assert finding["points"]
    return finding["verdict"], [check["what"] for check in finding["checks"] if not check["passed"]]


@pytest.mark.parametrize(
    ("checks", "verdict"),
    [
        ([Check("clear", 3, 0, standard_error=1, seeds=9)], "holds"),
        ([Check("too few seeds", 3, 0, standard_error=1, seeds=2)], "inconclusive"),
        ([Check("wrong side, by chance", -1, 0, standard_error=1, seeds=9)], "inconclusive"),
        ([Check("a tie in every seed", 0, 0, standard_error=0, seeds=9)], "inconclusive"),
        ([Check("wrong side", -3, 0, standard_error=1, seeds=9)], "differs"),
        ([Check("near both ends", 0, -1, 1, standard_error=1, seeds=9)], "inconclusive"),
        ([Check("unsure", 1, 0, standard_error=1, seeds=9), Check("wrong", -1, 0)], "differs"),
        ([Check("unmet", -1, 0, premise=True), Check("wrong", -1, 0)], "inconclusive"),
        ([Check("unmet", -1, 0, premise=True), Check("right", 1, 0)], "inconclusive"),
    ],
)
def test_only_evidence_against_a_claim_makes_it_differ(checks, verdict):
    assert Finding("", checks, [], errata=["a slip"]).verdict == verdict


@pytest.mark.parametrize(("others", "mistake"), [(0, "differs"), (100, "holds")])
def test_a_claim_on_its_bound_is_decided_one_time_in_twenty(others, mistake):
    values = np.random.default_rng(0).normal([[0]] + [[others]] * 5, 1, (3000, 6, 4))
    means, errors = values.mean(axis=2), values.std(axis=2, ddof=1) / 2
    verdicts = [
        Finding("", [Check("", m, 0, np.inf, e, 4) for m, e in zip(*row, strict=True)], []).verdict
        for row in zip(means, errors, strict=True)
    ]
    assert verdicts.count(mistake) / len(verdicts) == pytest.approx(0.05, abs=0.012)


@pytest.mark.parametrize("scale", ["laptop", "paper"])
@pytest.mark.parametrize(
    ("jitter_apart", "overlap", "spread", "verdict", "failures"),
    [
        (0.1, 0.0, 0.001, "holds", []),
        (0.3, 0.0, 0.001, "differs", ["gain from row jitter"] * 2),
        (0.1, 0.1, 0.001, "differs", ["accuracy lost with"] * 2),
        (0.2, 0.0, 0.005, "inconclusive", ["gain from row jitter"] * 2),
    ],
)
def test_spurious_row(scale, jitter_apart, overlap, spread, verdict, failures):
    seen = Counter()

    def result(noise, rows, p, augmentation):
        cost = {"none": 0.2, "jitter": jitter_apart, "crop": 0.05}[augmentation]
        if rows == (15, 16) and augmentation != "none":
            cost = overlap
        # The sign turns with each seed, since random errors would pass a null gain now and then.
        seen[rows, p, augmentation] += 1
        error = spread * (-1) ** seen[rows, p, augmentation] * (augmentation == "jitter")
        return {"accuracy": 0.7 - p * cost + error + noise(0, spread / 100)}

    found, failed = judged("spurious-row", result, scale)
    assert (found, len(failed)) == (verdict, len(failures))
    assert all(map(str.startswith, failed, failures))


@pytest.mark.parametrize("scale", ["laptop", "paper"])
@pytest.mark.parametrize(
    ("worth", "verdict", "n_failed"),
    [(0.9, "holds", 0), (0.76, "inconclusive", 1), (0.4, "differs", 1), (-0.1, "differs", 2)],
)
def test_fixed_augmentation(scale, worth, verdict, n_failed):
    seen = Counter()

    def result(noise, p, augmented):
        # Near the bound, the seeds differ by more than their number can resolve.
        seen[p, augmented] += 1
        error = 0.02 * (-1) ** seen[p, augmented] * (augmented and verdict == "inconclusive")
        gain = 0.3 * (p + augmented * worth * (1 - p))
        return {"accuracy": 0.4 + gain + error + noise(0, 0.002)}

    found, failed = judged("fixed-augmentation", result, scale)
    assert (found, len(failed)) == (verdict, n_failed)


@pytest.mark.parametrize(
    ("change", "fitted_up_to", "verdict"),
    [
        (-0.05, 0.1, "holds"),
        (0.05, 0.1, "differs"),
        (-0.05, 2, "differs"),
        (0.05, 0, "inconclusive"),
    ],
)
def test_unbalanced_views_is_judged_where_the_sets_are_fitted(change, fitted_up_to, verdict):
    def result(noise, sigma, n_balanced, full):
        gain = full * (change if sigma <= 0.1 else 0.2)
        fit = 0.9 if full and sigma > fitted_up_to else 1.0
        return {"accuracy": 0.7 + gain + noise(0, 0.002), "train_accuracy": fit}

    assert judged("unbalanced-views", result)[0] == verdict


@pytest.mark.parametrize(
    ("plain", "penalised", "verdict"),
    [
        ((0.5, 0.1, 0.25, 0.15), (0.5, 0.1, 0.15, 0.12), "holds"),
        ((0.5, 0.1, 0.25, 0.15), (0.5, 0.2, 0.1, 0.1), "holds"),
        ((0.5, 0.1, 0.25, 0.15), (0.5, 0.1, 0.3, 0.12), "differs"),
        ((0.5, 0.1, 0.25, 0.15), (0.5, 0.2, 0.2, 0.2), "differs"),
        ((0.5, 0.1, 0.25, 0.25), (0.5, 0.1, 0.1, 0.4), "differs"),
        ((0.5, 0.2, 0.2, 0.2), (0.5, 0.1, 0.1, 0.1), "inconclusive"),
    ],
)
def test_margin_penalty(plain, penalised, verdict):
    def result(draw, penalty, **_):
        curve = through(penalised if penalty else plain)
        return {"epoch": list(EPOCHS), "test_error": list(curve + draw(0, 0.02, len(curve)))}

    assert judged("margin-penalty", result)[0] == verdict


@pytest.mark.parametrize(
    ("knots", "scale", "holds"),
    [
        ((0.5, 0.1, 0.25, 0.15), "laptop", True),
        ((0.5, 0.1, 0.25, 0.15), "paper", True),
        ((0.5, 0.1, 0.25, 0.25), "laptop", False),
        ((0.5, 0.2, 0.2, 0.1), "laptop", False),
    ],
)
def test_network_double_descent_is_not_found_in_noise(knots, scale, holds):
    curve = through(knots)

    def result(draw, noise, weight_decay):
        noisy = curve + draw(0, 0.02, len(curve))
        return {"epoch": list(EPOCHS), "train_error": list(curve), "test_error": list(noisy)}

    assert (judged("network-double-descent", result, scale)[0] == "holds") == holds
