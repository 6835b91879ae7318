"""The model's settings, checked once."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from featrace.arrays import Array
from featrace.errors import InputError
from featrace.theory.multiview import recipe, values
from featrace.theory.multiview.conflicts import check_together

_STEP_CAP = 50_000
BUDGET_STEPS = 10_000
MASKED_BLOCKS = 4
_LARGEST_MOMENTUM = 0.9999
_LARGEST_SPREAD = 5.0  # lengths then span some twenty decades
_CHANCES = ("cutout", "cutmix", "block_mask", "smooth_chance", "label_noise")
_SWITCHES = ("random_alpha", "exact_counts", "augment", "stop", "permute", "random_positions")
# Stands for a default that depends on the other settings, until __post_init__ fills it in.
_DERIVED: Any = None


@dataclass(frozen=True)
class Settings:
    """The data of Definition 1, the network of equation (3) and its training.

    The defaults are the "tiny" preset. Each field is the flag of the same name.

    Training stops at the margin or at 50,000 steps, unless a method acts after the margin (Mixup,
    Cutout, CutMix, masks, smoothing and injection): then it takes 10,000 steps. `blocks` follows
    the lists that have a number for each block. These three defaults are filled in once, so give
    `steps` and `stop` again when `dataclasses.replace` adds such a method.

    The methods from `batch_size` to `inject` combine in the order below.

    Args:
        d: The dimension of a patch, up to 1e18. With permuted copies or blocks it is rounded up to
            a multiple of their number.
        n: The number of independent samples.
        rho: The frequencies of the K views, which sum to 1.
        sigma_xi: The length of the dominant noise.
        patches: The view, the dominant noise, and the background patches.
        alpha: The feature noise in each background patch.
        random_alpha: Draw each patch's feature noise uniformly from 0 to `alpha`.
        sigma_zeta: The background noise for each coordinate, so its length is sigma_zeta sqrt(d).
        spurious: The shares of class +1 and of class -1 that have the spurious feature.
        exact_counts: Give each view n * rho samples. Otherwise a view may have none, except with
            the default `n` and `rho`, whose draw is repeated until no view is empty.
        augment: Train on all n K permuted copies.
        copies: Augment in part: copy this many samples of other views into each view.
        channels: The number of filters.
        q: The activation's degree, any number from 2.
        sigma_0: The standard deviation of the initial weights.
        eta: The step size.
        weight_decay: The factor of the penalty |w|^2 / 2.
        margin: The margin that every training sample must reach.
        steps: The most steps to take.
        stop: Stop at the margin, or take all of `steps`.
        batch_size: Samples in a step. Each epoch is shuffled, and drops an incomplete last batch.
        momentum: As in `torch.optim.SGD`, with its weight decay.
        permute: Show one of each sample's K permuted copies. Margins and the table of samples
            cover all n K copies.
        mixup: Mix each sample and target with a partner from the batch, by its own weight from
            Beta(mixup, mixup).
        cutmix: The chance that each of a sample's positions is filled from it or its partner by a
            fair coin, with the target weighted by their shares. Such a sample skips Mixup.
        cutout: The chance that one of a sample's patches is zeroed.
        block_mask: The chance that one block of coordinates is zeroed in all of a sample's patches.
        smooth: A gain for each block, as a filter has for each band of frequencies.
        smooth_chance: The share of samples that are smoothed.
        inject: The length of the fresh Gaussian noise that is added to every patch.
        random_positions: Give each sample's patches a random order, fixed for the run.
        extra_views: The strengths of further patches, beyond `patches`. Each holds a view of the
            sample's class, drawn independently from `rho`. Errors are reported by the first view.
        noise_patches: Dominant noises in a sample; extra ones are beyond `patches`. The sample is
            memorised once any of them is.
        noise_spread: The standard deviation of a noise's log length, whose median is `sigma_xi`.
        label_noise: The chance that a training label is replaced by another class.
        classes: Above two, each class has its own views and filters, and the loss is softmax
            cross-entropy. A margin is the label's output less the highest other. A view is learned
            once it is in every class. Background patches hold views of the sample's class.
        blocks: Equal blocks of coordinates. By default the lists' length, or 4 with `block_mask`.
        view_energy: The shares of a view's squared length in each block. By default all is in the
            first, so a mask removes a view whole or not at all.
        noise_spectrum: The dominant noise's relative variance in each block. Its length is kept.
    """

    d: int = 4096
    n: int = 100
    rho: tuple[float, ...] = (0.91, 0.03, 0.03, 0.03)
    sigma_xi: float = 3.5
    patches: int = 2
    alpha: float = 0.0
    random_alpha: bool = False
    sigma_zeta: float = 0.0
    spurious: tuple[float, ...] | None = None
    exact_counts: bool = False
    augment: bool = False
    copies: tuple[int, ...] | None = None
    channels: int = 32
    q: float = 3.0
    sigma_0: float = 0.03
    eta: float = 1.0
    weight_decay: float = 0.0
    margin: float = 1.0
    steps: int = _DERIVED
    stop: bool = _DERIVED
    # Training beyond the paper
    batch_size: int | None = None
    momentum: float = 0.0
    permute: bool = False
    mixup: float = 0.0
    cutout: float = 0.0
    cutmix: float = 0.0
    block_mask: float = 0.0
    smooth: tuple[float, ...] | None = None
    smooth_chance: float = 1.0
    inject: float = 0.0
    # Data beyond the paper
    random_positions: bool = False
    extra_views: tuple[float, ...] | None = None
    noise_patches: int = 1
    noise_spread: float = 0.0
    label_noise: float = 0.0
    classes: int = 2
    blocks: int = _DERIVED
    view_energy: tuple[float, ...] | None = None
    noise_spectrum: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        for fill in (_checked_values, _derived_defaults):
            for name, value in fill(self).items():
                object.__setattr__(self, name, value)
        for name in _SWITCHES:
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise InputError(f"{name} takes True or False, not {getattr(self, name)!r}.")
        check_together(self)

    @property
    def views(self) -> int:
        """K."""
        return len(self.rho)

    @property
    def frequencies(self) -> Array:
        return np.asarray(np.array(self.rho) / math.fsum(self.rho))

    @property
    def permuted(self) -> bool:
        """Whether the training set holds transformed copies."""
        return self.augment or self.permute or any(self.copies or ())

    @property
    def dimension(self) -> int:
        """The d in use: rounded up to equal blocks, and to the K coordinates that T rotates."""
        multiple = self.blocks * (self.views if self.permuted else 1)
        return -(-self.d // multiple) * multiple

    @property
    def training_size(self) -> int:
        if self.augment or self.permute:
            return self.n * self.views
        return self.n + sum(self.copies or ())

    @property
    def expected_counts(self) -> Array:
        """The mean number of training samples of each view."""
        if self.augment or self.permute:
            return np.full(self.views, float(self.n))
        return np.asarray(self.n * self.frequencies + np.array(self.copies or 0))

    @property
    def background_patches(self) -> int:
        """The patches besides the view and the dominant noise, unless they are all zero."""
        return self.patches - 2 if self.alpha or self.sigma_zeta else 0

    @property
    def minor_patches(self) -> int:
        """The patches that hold a minor noise vector of their own."""
        return self.background_patches if self.sigma_zeta else 0

    @property
    def listed_patches(self) -> int:
        """The patches that differ from one another, so that counting them is not enough."""
        return self.background_patches if self.sigma_zeta or self.random_alpha else 0


def _checked_values(settings: Settings) -> dict[str, Any]:
    given = vars(settings)
    checked: dict[str, Any] = {"rho": values.frequencies(settings.rho)}
    counts = {"d": 1, "n": 1, "patches": 2, "channels": 1, "noise_patches": 1, "classes": 2}
    for name, least in counts.items():
        checked[name] = values.whole_number(given[name], name, least)
    for name, least in (("steps", 0), ("batch_size", 1), ("blocks", 1)):
        if given[name] is not None:
            checked[name] = values.whole_number(given[name], name, least)
    for name in ("sigma_xi", "alpha", "sigma_zeta", "weight_decay", "mixup", "inject"):
        checked[name] = values.number(given[name], name, 0.0)
    for name in ("sigma_0", "eta", "margin"):
        checked[name] = values.number(given[name], name, 1 / values.LARGEST_SCALE)
    bounded = {"momentum": _LARGEST_MOMENTUM, "noise_spread": _LARGEST_SPREAD}
    for name, most in (bounded | dict.fromkeys(_CHANCES, 1.0)).items():
        checked[name] = values.number(given[name], name, 0.0, most)
    checked["q"] = values.number(settings.q, "q", 2.0)
    for name in ("extra_views", *recipe.BLOCK_LISTS):
        if given[name] is not None:
            checked[name] = values.proportions(given[name], name)
    if settings.spurious is not None:
        checked["spurious"] = values.spurious_rates(settings.spurious)
    if settings.copies is not None:
        copies = values.listed(settings.copies, "copies")
        checked["copies"] = tuple(values.whole_number(count, "copies", 0) for count in copies)
    return checked


def _derived_defaults(settings: Settings) -> dict[str, Any]:
    defaults = {"steps": _STEP_CAP, "stop": True, "blocks": 1}
    if recipe.late_methods(settings):
        defaults |= {"steps": BUDGET_STEPS, "stop": False}
    if settings.block_mask:
        defaults["blocks"] = MASKED_BLOCKS
    for name in recipe.BLOCK_LISTS:
        if listed := getattr(settings, name):
            defaults["blocks"] = len(listed)
    return {name: value for name, value in defaults.items() if getattr(settings, name) is None}
