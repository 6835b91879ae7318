"""Transforms that a check can name without importing torch, which a scan alone does without."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from featrace.modalities.images.editing.editors import Editor

if TYPE_CHECKING:
    from torch import Generator, Tensor

# Stands for laying each subject on its partner's background, which takes the editor's masks.
SWAP_BACKGROUNDS = "swap backgrounds"


@dataclass(frozen=True, eq=False)
class LazyEdit:
    editors: tuple[Editor, ...]
    size: int
    shuffles: bool

    def __call__(self, images: "Tensor", generator: "Generator") -> "Tensor":
        from featrace.modalities.images.editing.transforms import editing

        return editing(self.editors, self.size, self.shuffles)(images, generator)
