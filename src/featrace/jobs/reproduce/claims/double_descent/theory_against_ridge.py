"""The large-d theory follows ridge regression at d = 100."""

import numpy as np

from featrace.jobs.reproduce.claim import Claim, Finding, Scale
from featrace.jobs.reproduce.claims.double_descent.comparison import compare


def _test(scale: Scale, seed: int) -> Finding:
    return compare("ridge", "ridge", np.geomspace(1e-2, 1e6, 64), "1 / penalty", scale, seed)


CLAIM = Claim(
    name="theory-against-ridge",
    evidence="own-theory",
    source="Pezeshki et al. 2022, figure 3 of their code",
    expected="A theory in R and Q gives the test error of ridge regression at every penalty.",
    choices="The sizes are the authors'. They compare curves by eye, so a match is read as a gap "
    "of at most 0.01 beyond sampling error.",
    test=_test,
)
