"""The order parameters of Pezeshki et al. (2022), for a classifier.

A sample's margin is its label's logit minus the highest other logit. R is the mean margin and Q is
the mean squared margin. With two classes the margin is y f(x), so R = E[y f] measures how far the
model agrees with the labels, and Q = E[f^2] how large its outputs are.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from featrace.errors import InputError


def class_logits(logits: Tensor) -> Tensor:
    """(N, classes) in at least single precision. One logit z stands for the pair (0, z)."""
    if logits.ndim > 2:
        raise InputError(
            f"The logits have shape {tuple(logits.shape)}. Give one row for each sample: "
            "(batch, classes), or (batch,) for one logit and two classes."
        )
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    if logits.ndim < 2 or logits.shape[1] == 1:
        logits = logits.reshape(-1, 1)
        return torch.cat([torch.zeros_like(logits), logits], dim=1)
    return logits


def logits_of(output: Any, n_samples: int) -> Tensor:
    """`class_logits` of a model's output: a tensor, a tuple that starts with one, or a record."""
    output = output["logits"] if isinstance(output, Mapping) else getattr(output, "logits", output)
    output = output[0] if isinstance(output, tuple | list) else output
    # A model that ends in squeeze() drops the batch axis of a single sample.
    return class_logits(output.reshape(1, -1) if n_samples == 1 else output)


def margins(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Each sample's margin, and its rival: the other class with the highest logit."""
    column = labels[:, None]
    highest, rival = logits.scatter(1, column, -torch.inf).max(dim=1)
    return logits.gather(1, column)[:, 0] - highest, rival


def q_penalty(logits: Tensor, labels: Tensor | None = None, *, centred: bool = False) -> Tensor:
    """Q on this batch, to add to a loss: `loss + 0.01 * q_penalty(logits, labels)`.

    Args:
        logits: (batch, classes), or (batch,) for one logit and two classes.
        labels: A class index for each row. Without labels, Q is the mean squared difference
            between two classes' logits, which is the same number when there are two classes.
        centred: Give Q - R^2, the variance of the margin, which is what the authors penalise in
            their network. It needs labels.

    >>> logits = torch.tensor([[2.0, -1.0], [0.0, 1.0]])
    >>> float(q_penalty(logits)), float(q_penalty(logits, torch.tensor([0, 1]), centred=True))
    (5.0, 1.0)
    """
    logits = class_logits(logits)
    if labels is None and centred:
        raise InputError("q_penalty needs the labels for centred=True: a margin depends on them.")
    if labels is None:
        return 2 * logits.var(dim=1).mean()
    if labels.numel() != len(logits):
        raise InputError(
            f"q_penalty got {len(logits)} rows of logits and labels of shape "
            f"{tuple(labels.shape)}. Give one class index for each row."
        )
    margin = margins(logits, labels.reshape(-1).long())[0]
    if centred:
        margin = margin - margin.mean()
    return margin.square().mean()
