"""Gives the scan of content what it needs: passes over parts of images, and a model of words."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from featrace.arrays import Array, Pixels
from featrace.cues.content.content import Content, Naming
from featrace.cues.content.naming import name_of
from featrace.cues.content.scan import ContentScan, scan_content
from featrace.cues.content.vocabulary import vocabulary
from featrace.cues.cue import Cue
from featrace.data.dataset import Dataset
from featrace.data.imageset import ImageReader
from featrace.data.split import Split
from featrace.jobs.audit.features import Features
from featrace.jobs.audit.settings import NO_BACKBONE, Settings
from featrace.models.backbone import find_backbone
from featrace.models.hub import Unavailable
from featrace.progress import announce

if TYPE_CHECKING:
    from collections.abc import Sequence

    from featrace.modalities.images.encoding.captions import Captioner

DEFAULT_NAMER = "google/siglip-base-patch16-224"


def check_namer(settings: Settings) -> None:
    """A model that was asked for by name is refused now, and not after the embedding."""
    if settings.namer not in (None, NO_BACKBONE):
        from featrace.modalities.images.encoding.captions import Captioner

        Captioner(find_backbone(str(settings.namer)), "cpu")


def content_of(
    dataset: Dataset, split: Split, features: Features | None, known: list[Cue], settings: Settings
) -> tuple[ContentScan, list[str]]:
    """The scan, and notes."""
    if features is None:
        return ContentScan([]), []
    seen, images = features.representation, dataset.images
    embed_part = namer = None
    if images is not None and features.embedder is not None and seen.masks is not None:
        embed_part = partial(features.embedder.embed_part, images.reader, seen.masks)
    if images is not None and settings.namer != NO_BACKBONE:
        namer = _Namer(dataset, split.train, images.reader, seen.masks, settings)
    found = scan_content(dataset, split, seen, known, settings.seed, embed_part, namer)
    return found, namer.notes if namer else []


@dataclass(eq=False)
class _Namer:
    """Its model is fetched only once there is a cue to name."""

    dataset: Dataset
    rows: Array
    reader: ImageReader
    masks: Array | None
    settings: Settings
    notes: list[str] = field(default_factory=list)

    def __call__(self, content: Content, exceptions: Array) -> Naming | None:
        if self._captioner is None:
            return None
        dataset, words = self.dataset, vocabulary(self.settings.words)
        return name_of(
            content, exceptions, dataset.labels, self.rows, dataset.classes, words, self._likeness
        )

    def _likeness(self, rows: Array, phrases: "Sequence[str]", hidden: bool) -> Array:
        assert self._captioner is not None
        reader = self.reader
        if hidden and self.masks is not None:
            reader = _WithoutSubjects(reader, self.masks)
        return self._captioner.likeness(reader, rows, phrases)

    @cached_property
    def _captioner(self) -> "Captioner | None":
        from featrace.modalities.images.encoding.captions import Captioner

        try:
            model = find_backbone(self.settings.namer or DEFAULT_NAMER)
        except Unavailable as error:
            self.notes.append(f"Cues made of content have no names in this audit. {error}")
            announce(self.notes[-1])
            return None
        return Captioner(model, self.settings.device)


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
