"""The augmentation paper's theory claims, at smoke scale."""

import numpy as np
import pytest

from featrace.jobs.reproduce.claims.augmentation import CLAIMS, theorem_3, theorem_4

# Where the paper's text is wrong, these checks are the ones that must fail.
DIFFERENCES = {
    "linear-cutoff": ["largest ratio over the least"],
}


def failures(finding):
    return [check.what for check in finding.checks if not check.passed]


@pytest.mark.parametrize("claim", CLAIMS, ids=lambda claim: claim.name)
def test_verdicts(claim):
    finding = claim.test("smoke", 0)
    assert failures(finding) == DIFFERENCES.get(claim.name, [])
    assert bool(finding.errata) == (claim.name == "spurious-feature")
    assert all(np.isfinite(check.value) for check in finding.checks)
    for series in (series for panel in finding.panels for series in panel.series):
        assert len(series.x) == len(series.y)


def test_the_theorems_tests_fail_on_each_others_settings(monkeypatch):
    plain, augmented = theorem_3._CASES[:2], theorem_4._CASES[1:3]
    monkeypatch.setattr(theorem_3, "_CASES", augmented)
    monkeypatch.setattr(theorem_4, "_CASES", plain)
    assert "minor views learned" in failures(theorem_3.CLAIM.test("smoke", 0))
    assert "mean test error" in failures(theorem_4.CLAIM.test("smoke", 0))
