"""How far the limit of mini-batch SGD stands from literal SGD, and how much the noise matters.

python benchmarks/teacher_student_sgd.py
"""

import numpy as np
import pandas as pd

from featrace.teacher_student import TeacherStudent, learning_curves, simulate_curves
from featrace.theory.descent.minibatch import step_size
from featrace.theory.descent.model import Training

MODEL = TeacherStudent(1.3, (0.7, 0.3), (1, 0.2), noise=0.3)
STEPS = np.unique(np.geomspace(1, 2000, 30).round())
D, DRAWS = 300, 30
# The batch's share of the samples, and the momentum.
SETTINGS = ((0.3, 0), (0.1, 0), (0.01, 0), (0.1, 0.9))


def gaps(share, momentum):
    options = {"momentum": momentum, "eta": step_size(MODEL, Training("gd", None, momentum, share))}
    drawn = simulate_curves(MODEL, STEPS, "gd", **options, batch_share=share, d=D, draws=DRAWS)
    noisy = learning_curves(MODEL, STEPS, "gd", **options, batch_share=share)
    quiet = learning_curves(MODEL, STEPS, "gd", **options)
    found = {}
    for name in ("test_error", "classification_error"):
        values = getattr(drawn, name)
        found[name, "with noise"] = np.abs(getattr(noisy, name) - values.mean(axis=0)).max()
        found[name, "without"] = np.abs(getattr(quiet, name) - values.mean(axis=0)).max()
        found[name, "standard error"] = values.std(axis=0, ddof=1).max() / np.sqrt(DRAWS)
    return found


if __name__ == "__main__":
    table = {f"share {b}, momentum {momentum}": gaps(b, momentum) for b, momentum in SETTINGS}
    print(pd.DataFrame(table).round(3).to_string())
