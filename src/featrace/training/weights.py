"""Fits a checkpoint's tensors to a model."""

import re
import warnings
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from torch import Tensor, nn

from featrace.errors import InputError

_AVERAGED = re.compile(r"(?<![a-z])(ema|swa|averaged)(?![a-z])", re.IGNORECASE)


def without_wrappers(tensors: dict[str, Tensor], model: nn.Module) -> dict[str, Tensor]:
    """The tensors under the prefix that fits `model` best, without that prefix.

    A prefix comes from a key such as `state_dict`, or from DataParallel, torch.compile or a
    LightningModule. Of several copies of the model, the trained one is taken before a running
    average, and a warning names the others.
    """
    plain = {name.replace("_orig_mod.", ""): tensor for name, tensor in tensors.items()}
    wanted = set(model.state_dict())
    starts = [(name, end.end()) for name in plain for end in re.finditer(r"^|\.", name)]
    fits = Counter(name[:end] for name, end in starts if name[end:] in wanted)
    if not fits:
        return plain
    most = max(fits.values())
    best, *others = sorted(
        (prefix for prefix, count in fits.items() if count == most),
        key=lambda prefix: (bool(_AVERAGED.search(prefix)), len(prefix), prefix),
    )
    if others and most == len(wanted):
        warnings.warn(
            f"The checkpoint holds the model more than once. The copy under {best!r} is used, and "
            f"not {' or '.join(map(repr, others))}. To use another, save it in a file of its own.",
            stacklevel=2,
        )
    beside = tuple(others) if most == len(wanted) else ()
    return {
        name.removeprefix(best): tensor
        for name, tensor in plain.items()
        if name.startswith(best) and (best or not name.startswith(beside))
    }


def load_weights(
    model: nn.Module, tensors: dict[str, Tensor], path: Path, optional: Collection[str] = ()
) -> None:
    """Every tensor must fit, except the `optional` ones, which are left out if they do not."""
    state = model.state_dict()
    fitting = {n: t for n, t in tensors.items() if n in state and t.shape == state[n].shape}
    # Tied weights are stored once, and old checkpoints do not count batches.
    filled = {state[name].data_ptr() for name in fitting}
    absent = [n for n in state if n not in tensors and state[n].data_ptr() not in filled]
    faults = {
        "missing": [name for name in absent if not name.endswith("num_batches_tracked")],
        "of another shape": [name for name in tensors if name in state and name not in fitting],
        "not in the model": [name for name in tensors if name not in state],
    }
    described = [
        f"{len(names)} {fault} ({', '.join(names[:3])}{', ...' if len(names) > 3 else ''})"
        for fault, listed in faults.items()
        if (names := [name for name in listed if name not in optional])
    ]
    if described:
        raise InputError(
            f"{path} does not fit the model. Its tensors: {'; '.join(described)}. "
            "Give the --model and --size that it was saved from."
        )
    model.load_state_dict(fitting, strict=False)
