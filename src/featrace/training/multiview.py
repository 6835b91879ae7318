"""The multi-view data and network as an ordinary torch Dataset and Module."""

from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

from featrace.arrays import Array
from featrace.errors import InputError

_LARGEST_SAMPLE = 2**28  # numbers
_BINARY = 2


class _Draw(Protocol):
    """What `featrace.multiview.draw` returns."""

    @property
    def settings(self) -> Any: ...
    @property
    def filters(self) -> Array: ...
    @property
    def labels(self) -> Array: ...
    def patches(self, index: int) -> Array: ...


class MultiViewDataset(Dataset[tuple[Tensor, Tensor]]):
    """A draw's samples, as (patches (P, d), label of +1 or -1, or the class from 0).

    Draw with `explicit=True` to get all d coordinates, so that another seed's draw can serve as a
    test set. `compressed` admits other draws, whose fewer coordinates belong to that draw alone:
    training on one is exact, but it cannot be mixed with another.
    """

    def __init__(
        self, draw: _Draw, dtype: torch.dtype = torch.float32, *, compressed: bool = False
    ) -> None:
        patches, coordinates = draw.settings.patches, draw.filters.shape[1]
        if patches * coordinates > _LARGEST_SAMPLE:
            raise InputError(
                f"A sample of {patches:,} patches of {coordinates:,} numbers is too large to write "
                "out. Use fewer patches, or featrace.multiview.train, which only counts them."
            )
        if coordinates < draw.settings.dimension and not compressed:
            raise InputError(
                f"This draw keeps {coordinates:,} coordinates in place of d = {draw.settings.d:,}. "
                "Draw with explicit=True, or pass compressed=True if you only train on it."
            )
        self.draw, self.dtype = draw, dtype

    def __len__(self) -> int:
        return len(self.draw.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        index = range(len(self))[index]
        patches = torch.as_tensor(self.draw.patches(index), dtype=self.dtype)
        kind = self.dtype if self.draw.settings.classes == _BINARY else torch.long
        return patches, torch.tensor(self.draw.labels[index], dtype=kind)


class PatchNetwork(nn.Module):
    """F(x), the sum over channels c and patches p of psi(w_c . x_p): (..., P, d) to (...).

    `filters` (C, d) are copied into `weight`, for example from `draw.filters`. With `classes` above
    two, they are that many banks of filters in turn, and the output is (..., classes).
    """

    def __init__(
        self,
        filters: Array | Tensor,
        q: float = 3.0,
        dtype: torch.dtype = torch.float32,
        *,
        classes: int = _BINARY,
    ) -> None:
        super().__init__()
        if not q >= 2:
            raise InputError(f"q takes a number from 2 up, not {q!r}.")
        if classes < _BINARY or (classes > _BINARY and len(filters) % classes):
            raise InputError(
                f"{len(filters)} filters are not one equal bank for each of {classes} classes. "
                "Pass the draw's filters with its settings.classes."
            )
        self.q, self.classes = q, classes
        self.weight = nn.Parameter(torch.as_tensor(filters, dtype=dtype).detach().clone())

    def forward(self, patches: Tensor) -> Tensor:
        hidden = psi(patches @ self.weight.T, self.q)
        if self.classes == _BINARY:
            return hidden.sum(dim=(-2, -1))
        return hidden.reshape(*hidden.shape[:-1], self.classes, -1).sum(dim=(-3, -1))


def psi(z: Tensor, q: float = 3.0) -> Tensor:
    """The paper's activation: sign(z) |z|^q / q up to |z| = 1, and then linear."""
    clipped = z.clamp(-1, 1)
    return clipped * clipped.abs() ** (q - 1) / q + (z - clipped)
