"""What the check of content can ask of images: passes over their parts, and a model of words."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from featrace.arrays import Array, Pixels
from featrace.checks.base import PLACE, Part
from featrace.data.imageset import ImageReader
from featrace.issues.intervention import Edit
from featrace.modalities.images.attributes import LOGIT_SCALE, attributes, logits_of, photo_of
from featrace.modalities.images.editing.lazy import SWAP_BACKGROUNDS
from featrace.modalities.images.encoding.parts import SUBJECT_FROM
from featrace.modalities.settings import Settings
from featrace.models.backbone import find_backbone
from featrace.models.hub import Unavailable
from featrace.progress import announce

if TYPE_CHECKING:
    from featrace.modalities.images.encoding.captions import Captioner
    from featrace.modalities.images.encoding.embedder import Embedder

DEFAULT_NAMER = "google/siglip-base-patch16-224"
# Masks cover the frame's edge this much as often as the whole frame: 0.3 to 0.75 in sets of
# objects, and 0.9 or more in scenes and textures.
_EDGE_OF_A_SCENE = 0.8


def have_subjects(masks: Array) -> bool:
    """A subject keeps away from the edge of the frame. What stands out in a scene does not."""
    inside = (masks > SUBJECT_FROM).mean(axis=0)
    edge = np.concatenate([inside[0], inside[-1], inside[:, 0], inside[:, -1]])
    return bool(edge.mean() < _EDGE_OF_A_SCENE * inside.mean())


@dataclass(frozen=True, eq=False)
class ImageSubjects:
    embedder: "Embedder"
    reader: ImageReader
    masks: Array
    swap = Edit(SWAP_BACKGROUNDS, degrades=True)

    def embed(self, rows: Array, part: Part) -> Array:
        return self.embedder.embed_part(self.reader, self.masks, rows, part)


@dataclass(eq=False)
class ImageNamer:
    """Its model is fetched only once there is something to name."""

    reader: ImageReader
    masks: Array | None
    settings: Settings
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._bank = attributes(self.settings.words, self.settings.attributes)

    @property
    def asked_for(self) -> tuple[str, ...]:
        return self.settings.attributes

    def is_available(self) -> bool:
        return self.captioner is not None

    def attributes(self, rows: Array, backgrounds: bool) -> dict[str, pd.DataFrame]:
        assert self.captioner is not None
        reader = self.reader
        bank = self._bank
        if backgrounds and self.masks is not None:
            reader, bank = (
                _WithoutSubjects(reader, self.masks),
                {PLACE: replace(bank[PLACE], about=None)},
            )
        return logits_of(bank, partial(self.captioner.likeness, reader, rows))

    def likeness(self, rows: Array, names: Sequence[str]) -> Array:
        assert self.captioner is not None
        phrases = [photo_of(name.replace("_", " ")) for name in names]
        return LOGIT_SCALE * self.captioner.likeness(self.reader, rows, phrases)

    @cached_property
    def captioner(self) -> "Captioner | None":
        """Only the default model may be done without, and not for the user's own attributes."""
        from featrace.modalities.images.encoding.captions import Captioner

        try:
            return Captioner(
                find_backbone(self.settings.namer or DEFAULT_NAMER), self.settings.device
            )
        except Unavailable as error:
            if self.settings.namer or self.asked_for:
                raise
            self.notes.append(f"Named attributes, such as style or place, were not tested. {error}")
            announce(self.notes[-1])
            return None


@dataclass(frozen=True, eq=False)
class _WithoutSubjects:
    reader: ImageReader
    masks: Array

    def read(self, row: int, size: int | None = None) -> Pixels:
        import torch

        from featrace.training.backgrounds import without_subjects

        image = torch.tensor(self.reader.read(row, size)).permute(2, 0, 1)[None] / 255
        erased = without_subjects(image, torch.tensor(self.masks[row : row + 1]))[0]
        return np.asarray((255 * erased).round().byte().permute(1, 2, 0))

    def key(self, row: int) -> str:
        return f"{self.reader.key(row)}:without:{self.masks[row].sum(dtype=float):.3f}"
