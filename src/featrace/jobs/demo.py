"""`featrace demo`: an audit of handwritten digits with a planted cue, with no download."""

import numpy as np
from scipy import ndimage
from sklearn.datasets import load_digits

from featrace import plant
from featrace.jobs.audit import audit
from featrace.runs.folder import PathLike
from featrace.runs.record import Run

_CLASSES = np.array(["digits 0-4", "digits 5-9"])
_N_TEST = 400


def demo(*, seed: int = 0, out: PathLike | None = None, overwrite: bool = False) -> Run:
    """Every training image gets a faint line whose row gives its class away; no test image does.

    Args:
        seed: Fixes the test images, the line and the audit.
        out: The folder to save the run and its report in.
        overwrite: Replace the run in `out`.
    """
    digits = load_digits()
    enlarged = ndimage.zoom(digits.images, (1, 4, 4), order=1, mode="nearest", grid_mode=True)
    # Ink on grey paper: black or white would clip half of the line away.
    images = np.repeat(np.rint(190 - 6.5 * enlarged).astype(np.uint8)[..., None], 3, axis=3)
    labels = _CLASSES[digits.target // 5]
    test, train = np.split(np.random.default_rng(seed).permutation(len(labels)), [_N_TEST])
    marked = plant.paper_rows(images[train], labels[train], share=1, seed=seed)
    clean = (images[test], labels[test])
    return audit(
        marked, labels[train], test=clean, epochs=12, seed=seed, out=out, overwrite=overwrite
    )
