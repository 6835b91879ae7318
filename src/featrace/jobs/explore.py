"""`featrace explore`: one offline page with sliders for both models.

The page runs both models itself. It is given the random draws that `simulate multiview` makes for
seed 0, so the command that it shows repeats its curves.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.errors import InputError
from featrace.runs.folder import PathLike, write_atomically
from featrace.runs.record import Run, new_run
from featrace.theory.multiview.activation import activate
from featrace.theory.multiview.presets import preset
from featrace.theory.multiview.sampling import draw, stream
from featrace.theory.multiview.settings import Settings

_SEED = 0
# At this d the noises are orthogonal to nine digits, which is all that the page's engine assumes.
_MULTIVIEW = {"d": 1e18, "views": 2, "channels": 16, "q": 3, "sigma_0": 0.03, "eta": 2}
_TEACHER_STUDENT = {"alpha": 1.3, "fast_share": 0.7}
_TEST_NOISES, _QUANTILES = 100_000, 500


@dataclass(frozen=True)
class Slider:
    name: str
    values: tuple[float, ...]


@dataclass(frozen=True)
class Preset:
    """`name` picks the story in the template."""

    name: str
    state: dict[str, float]


_SIZES, _RARE = (20, 40, 80, 160), (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)
_SLIDERS = {
    "multiview": (
        Slider("rare", _RARE),
        Slider("noise", tuple(np.arange(1, 5.1, 0.25))),
        Slider("n", _SIZES),
        # Copies into the rare view, as a share of n. 1 is the paper's full augmentation.
        Slider("augmentation", (0, 0.05, 0.1, 0.2, 0.35, 0.5, 1)),
        # 0 stops at the margin.
        Slider("steps", (0, 300, 1000, 3000)),
    ),
    "descent": (
        Slider("ratio", (1, 1.5, 2, 3, 5, 7, 10, 15, 20, 30, 50, 100, 200, 500, 1000)),
        Slider("noise", tuple(np.arange(11) / 10)),
        Slider("penalty", (0, 1e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1)),
    ),
}
_LOST = {"rare": 0.05, "noise": 3, "n": 80, "augmentation": 0, "steps": 0}
_TWICE: dict[str, float] = {"ratio": 100, "noise": 0, "penalty": 0}
_PRESETS = {
    "multiview": (
        Preset("memorised", _LOST),
        Preset("augmented", _LOST | {"augmentation": 1}),
        Preset("longer", _LOST | {"rare": 0.2, "noise": 3.25, "steps": 3000}),
    ),
    "descent": (
        Preset("twice", _TWICE),
        Preset("once", _TWICE | {"ratio": 1}),
        Preset("penalised", _TWICE | {"penalty": 0.01}),
    ),
}


def explore(out: PathLike | None = None, *, overwrite: bool = False) -> Run:
    """Make the page with sliders for both models. A notebook shows the run that is returned.

    Args:
        out: The HTML file to write.
        overwrite: Replace that file if it exists.
    """
    path = None if out is None else _checked_path(Path(out).expanduser(), overwrite)
    run = new_run(
        "explore",
        settings={"multiview": _MULTIVIEW, "descent": _TEACHER_STUDENT},
        seed=_SEED,
        findings={"sliders": _SLIDERS, "presets": _PRESETS},
        tables={"rare_samples": _rare_samples()},
        arrays={"test_noise": _test_noise(), **_first_alignments()},
    )
    if path is not None:
        from featrace.reporting.render import render_html

        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, render_html(run).encode())
    return run


def _checked_path(path: Path, overwrite: bool) -> Path:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file, such as {path / 'explore.html'}.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Pass --overwrite to replace it, or give another --out.")
    return path


def _settings(n: int, rare: float = _RARE[0], augment: bool = False) -> Settings:
    return preset(
        "tiny", **_MULTIVIEW, n=n, rare=rare, exact_counts=True, augment=augment, sigma_xi=1
    )


def _first_alignments() -> dict[str, Array]:
    """(2 + samples, C), for noise of length 1. With copies, sample i has rows 2i and 2i + 1."""
    arrays = {}
    for n in _SIZES:
        for name, augment in (("plain", False), ("copied", True)):
            drawn = draw(_settings(n, augment=augment), _SEED)
            arrays[f"{name}_{n}"] = drawn.alignments(drawn.filters).T
    return arrays


def _rare_samples() -> pd.DataFrame:
    rows = [
        (n, rare, sample)
        for n in _SIZES
        for rare in _RARE
        for sample in np.flatnonzero(draw(_settings(n, rare), _SEED).views)
    ]
    return pd.DataFrame(rows, columns=["n", "rare", "sample"])


def _test_noise() -> Array:
    """Quantiles of what a fresh noise adds to a margin, over (sigma_0 sigma_xi)^q.

    At large d it meets only the initial filters, and stays where psi is a pure power.
    """
    settings = _settings(_SIZES[0])
    normals = stream(_SEED, "test").standard_normal((settings.channels, _TEST_NOISES))
    added = activate(settings.sigma_0 * normals, settings.q)[0] / settings.sigma_0**settings.q
    levels = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    return np.asarray(np.quantile(np.r_[added, -added], levels))
