"""The large-d theory follows gradient descent at d = 100."""

from featrace.jobs.reproduce.claim import Claim, Finding, Scale
from featrace.jobs.reproduce.claims.double_descent.comparison import STEPS, compare


def _test(scale: Scale, seed: int) -> Finding:
    return compare("gd", "gradient descent", STEPS, "step", scale, seed)


CLAIM = Claim(
    name="theory-against-descent",
    evidence="own-theory",
    source="Pezeshki et al. 2022, figure 3 of their code",
    expected="A theory in R and Q gives the test error of gradient descent at every step.",
    choices="The sizes are the authors'. They compare curves by eye, so a match is read as a gap "
    "of at most 0.01 beyond sampling error.",
    test=_test,
)
