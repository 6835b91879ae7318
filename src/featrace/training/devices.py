"""What differs between the CPU, CUDA and Apple's MPS."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

# torch has an exception class for a full CUDA device only. Elsewhere the text alone tells.
_ALLOCATION_FAILURES = (
    "DefaultCPUAllocator",
    "std::bad_alloc",
    "MPS backend out of memory",
)


def moved(values: Tensor, device: torch.device, *, copy: bool = False) -> Tensor:
    """`values` on `device`, in a type that it has, without waiting where that is safe.

    Only CUDA reads the source before the call returns. A copy to MPS that does not block can
    read memory that has been freed since.
    """
    if device.type == "mps" and values.dtype == torch.float64:
        values = values.float()
    return values.to(device, non_blocking=device.type == "cuda", copy=copy)


def has_bfloat16(device: torch.device) -> bool:
    """Whether `device` computes in bfloat16. A T4 or V100 only emulates it, and slowly."""
    if device.type != "cuda":
        return False
    with torch.cuda.device(device):
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))


@contextmanager
def seeded_mps(device: torch.device, seed: int) -> Iterator[None]:
    """If `device` is MPS, seed its generator and put it back afterwards.

    It is left alone otherwise, since asking for it starts Metal, which a forked worker cannot do.
    """
    if device.type != "mps":
        yield
        return
    state = torch.mps.get_rng_state()
    try:
        torch.mps.manual_seed(seed)
        yield
    finally:
        torch.mps.set_rng_state(state)


@contextmanager
def memory_errors() -> Iterator[None]:
    """Raise MemoryError when torch cannot allocate main memory. Also a decorator."""
    try:
        yield
    except RuntimeError as error:
        if any(sign in str(error) for sign in _ALLOCATION_FAILURES):
            raise MemoryError(str(error)) from error
        raise
