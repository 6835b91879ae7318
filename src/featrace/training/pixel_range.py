"""Warns when images that were already normalised reach a step that needs pixels in 0..1."""

import warnings

from torch import Tensor

# The built-in steps that clip to 0..1, or paint with a shade from that range.
NEED_PIXELS = frozenset(("noise", "colour_jitter", "cutout"))

# Bicubic resizing overshoots 0..1 by up to this much, and that is no normalisation.
_OVERSHOOT = 0.25


def warn_if_normalised(images: Tensor, step: str) -> None:
    """Warn if float `images` lie well outside 0..1. It waits for their device, so call it once."""
    if not images.is_floating_point() or not images.numel():
        return
    low, high = (float(bound) for bound in images.detach().aminmax())
    if low < -_OVERSHOOT or high > 1 + _OVERSHOOT:
        warnings.warn(
            f"The images run from {low:.3g} to {high:.3g}, but {step} needs pixels in 0..1 and "
            "will damage others. Augment first and normalise afterwards, or give uint8 images.",
            stacklevel=3,
        )
