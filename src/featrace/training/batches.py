"""From images held once, as uint8, to float batches on a device."""

import numpy as np
import torch
from torch import Tensor, nn

from featrace.arrays import Array
from featrace.errors import InputError
from featrace.training.devices import memory_errors, moved
from featrace.training.undisturbed import evaluating


def choose_device(name: str = "auto") -> torch.device:
    available = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if name == "auto":
        name = next(kind for kind, present in available.items() if present)
    try:
        device = torch.device(name)
    except RuntimeError:
        raise InputError(f"There is no device {name!r}. Use cpu, cuda, cuda:N or mps.") from None
    absent_card = device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count()
    if absent_card or not available.get(device.type):
        raise InputError(f"The device {name!r} is not available here. Use --device cpu.")
    return device


def as_float(batch: Tensor) -> Tensor:
    """uint8 pixels in 0..1; anything else as it is."""
    return batch.float().div_(255) if batch.dtype == torch.uint8 else batch


def beside(values: Tensor, other: Tensor) -> Tensor:
    """CPU `values` on the device of `other`, without waiting for a GPU to finish its work."""
    return moved(values, other.device)


class Batches:
    """Serves rows of an array, from the GPU's own memory if the array fits there easily."""

    def __init__(self, images: Array, device: torch.device) -> None:
        self._images, self._device = images, device
        fits = device.type == "cuda" and images.nbytes < torch.cuda.mem_get_info(device)[0] / 3
        self._resident = torch.tensor(images, device=device) if fits else None

    def __getitem__(self, rows: Tensor) -> Tensor:
        if self._resident is not None:
            return as_float(self._resident[beside(rows, self._resident)])
        return _read(self._images, rows.numpy(), self._device)


def _read(images: Array, rows: Array, device: torch.device) -> Tensor:
    return as_float(moved(torch.from_numpy(np.asarray(images[rows])), device))


@memory_errors()
def predict(model: nn.Module, images: Array, rows: Array | None = None) -> Array:
    """Logits (N, classes) in evaluation mode. Every layer's mode is put back afterwards."""
    device = next(model.parameters(), torch.empty(0)).device
    rows = np.arange(len(images)) if rows is None else rows
    batch_size = int(np.clip(2**19 // images[0].size, 16, 1024))
    with evaluating(model, device):
        logits = [
            model(_read(images, part, device)).float().cpu()
            for part in np.split(rows, range(batch_size, len(rows), batch_size))
        ]
    return torch.cat(logits).numpy()
