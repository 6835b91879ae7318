"""What a run's settings ask for beyond the paper, and the sizes that follow."""

from typing import TYPE_CHECKING

import numpy as np

from featrace.arrays import Array
from featrace.errors import InputError
from featrace.theory.multiview.values import flag

if TYPE_CHECKING:
    from featrace.theory.multiview.settings import Settings

BLOCK_LISTS = ("smooth", "view_energy", "noise_spectrum")
LATE_METHODS = ("mixup", "cutout", "cutmix", "block_mask", "smooth", "inject")
_PATCHWISE = ("mixup", "cutout", "cutmix", "inject", "random_positions")
_BINARY = 2
# The value that each setting has in the paper's data.
_PAPERS_DATA = {
    "extra_views": None,
    "noise_patches": 1,
    "noise_spread": 0,
    "label_noise": 0,
    "classes": _BINARY,
    "view_energy": None,
    "noise_spectrum": None,
}


def late_methods(settings: "Settings") -> list[str]:
    """The methods in use that go on acting once every clean sample has its margin."""
    return [name for name in LATE_METHODS if getattr(settings, name)]


def patchwise(settings: "Settings") -> list[str]:
    """The settings in use that tell one patch from another, so that none can be merely counted."""
    return [name for name in _PATCHWISE if getattr(settings, name)]


def richer_data(settings: "Settings") -> list[str]:
    """The settings in use that take the data outside Definition 1."""
    return [name for name, usual in _PAPERS_DATA.items() if getattr(settings, name) != usual]


def require_papers_data(settings: "Settings", what: str) -> None:
    if richer := richer_data(settings):
        raise InputError(
            f"{what} is defined on the paper's data, which {flag(richer[0])} goes beyond. "
            "Leave that setting out."
        )


def is_papers(settings: "Settings") -> bool:
    """Whether this is full-batch descent on the paper's data, which has a faster loop."""
    optimiser = settings.batch_size or settings.momentum or settings.permute
    return not (optimiser or late_methods(settings) or richer_data(settings) or settings.blocks > 1)


def banks(settings: "Settings") -> int:
    """The network's outputs. Each has C filters and K views; two classes share one."""
    return 1 if settings.classes == _BINARY else settings.classes


def epoch_size(settings: "Settings") -> int:
    """The samples shown in one pass over the data."""
    return settings.n if settings.permute else settings.training_size


def batch_size(settings: "Settings") -> int:
    return settings.batch_size or epoch_size(settings)


def patch_count(settings: "Settings") -> int:
    """All of a sample's patches: `patches`, the extra views and noises, and the spurious one."""
    extras = len(settings.extra_views or ()) + settings.noise_patches - 1
    return settings.patches + extras + bool(settings.spurious)


def view_energy(settings: "Settings") -> Array:
    """(R,): the share of each view's squared length in each block. By default, all in the first."""
    if settings.view_energy is None:
        return np.eye(1, settings.blocks).ravel()
    return np.asarray(np.array(settings.view_energy) / sum(settings.view_energy))


def noise_spectrum(settings: "Settings") -> Array:
    """(R,): the dominant noise's variance in each block, with mean 1 so that its length is kept."""
    if settings.noise_spectrum is None:
        return np.ones(settings.blocks)
    return np.asarray(np.array(settings.noise_spectrum) / np.mean(settings.noise_spectrum))
