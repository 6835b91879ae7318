import numpy as np
import pytest

from featrace.jobs.reproduce.claims.double_descent import CLAIMS, q_penalty, shared
from featrace.teacher_student import OutputPenalty
from featrace.theory.descent.finite import draw_sample

FAILING = {"closed-form": {"mended, against ridge"}}


@pytest.mark.parametrize("claim", CLAIMS, ids=lambda claim: claim.name)
def test_verdicts_stay_as_documented(claim):
    finding = claim.test("smoke", 1)
    failed = {check.what.split(":")[0] for check in finding.checks if not check.passed}
    assert failed >= FAILING[claim.name] if claim.name in FAILING else not failed
    assert all(np.isfinite(series.y).all() for panel in finding.panels for series in panel.series)


def test_a_wrong_theory_would_be_caught():
    drawn = 0.3 + 0.01 * np.random.default_rng(0).standard_normal((100, 5))
    assert shared.unexplained_gap(np.full(5, 0.3), drawn) == 0
    assert shared.unexplained_gap(np.full(5, 0.32), drawn) > shared.MATCH


def test_penalised_training_equals_the_plain_loop(monkeypatch):
    monkeypatch.setattr(q_penalty, "STEPS", np.array([1, 5, 400, 450]))
    sample = draw_sample(shared.two_blocks(120, 70, 30), 20, np.random.default_rng(0))
    penalty, x, w, path = OutputPenalty(0.6, 1), sample.inputs, np.zeros(20), []
    for step in range(450):
        w = w - 0.2 * x.T @ ((1 + penalty.at(0.2 * step)) * (x @ w) - sample.labels)
        path.append(w)
    expected = sample.score(q_penalty.STEPS, np.array(path)[q_penalty.STEPS - 1]).test_error
    np.testing.assert_allclose(q_penalty._train([sample], 0.2, penalty)[0], expected, rtol=1e-9)
