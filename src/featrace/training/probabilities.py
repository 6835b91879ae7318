"""Recognises probabilities that were given in place of logits, and turns them back."""

import numpy as np
import torch
from scipy.special import logit
from torch import Tensor

from featrace.arrays import Array

# A softmax in bfloat16 sums to one only this closely.
_SUM_TOLERANCE = 0.01
# Fewer logits than this may all lie between 0 and 1 by chance.
_LEAST_OUTPUTS = 16
# Single precision cannot tell a probability that is closer to 1 from 1 itself.
_LEAST_PROBABILITY = 1e-7


def undo_softmax(outputs: Tensor) -> Tensor:
    """The logarithm of (N, classes) `outputs` if every row is a distribution, or else `outputs`.

    The choice is made on the device, so nothing waits for it. Rows with NaN have no say.
    """
    sums = outputs.sum(dim=1)
    unlike = ((sums - 1).abs() > _SUM_TOLERANCE).any() | (outputs < 0).any()
    # A single logit z is held as (0, z), which is no distribution even where z is 1.
    unlike |= (outputs[:, 0] == 0).all()
    return torch.where(unlike, outputs, outputs.clamp(min=torch.finfo(outputs.dtype).tiny).log())


def from_sigmoid(outputs: Array, *, expected: bool) -> bool:
    """Whether single outputs (N,) are probabilities. If that is `expected`, a few will do."""
    finite = outputs[np.isfinite(outputs)]
    if len(finite) < _LEAST_OUTPUTS and not expected:
        return False
    return bool(((finite >= 0) & (finite <= 1)).all())


def undo_sigmoid(probabilities: Array) -> Array:
    """log(p / (1 - p)), kept finite."""
    return np.asarray(logit(probabilities.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)))
