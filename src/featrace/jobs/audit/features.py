"""Which frozen features an audit has: the user's own, a backbone's, or none."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from featrace.data.dataset import TRAIN, Dataset
from featrace.errors import InputError
from featrace.jobs.audit import notes
from featrace.jobs.audit.inputs import Inputs
from featrace.jobs.audit.settings import NO_BACKBONE, Settings
from featrace.modalities.images.encoding.remote import on_workers
from featrace.models.backbone import DEFAULT_BACKBONE, Backbone, find_backbone
from featrace.models.hub import Unavailable
from featrace.progress import announce
from featrace.represent.representation import Representation

if TYPE_CHECKING:
    from featrace.modalities.images.encoding.embedder import Embedder

# Up to this size a pretrained model has little to work on, and a network trains quickly.
LARGEST_SMALL_IMAGE = 64


@dataclass(frozen=True, eq=False)
class Features:
    """`embedder` gives the same features of edited images. The user's own embeddings have none."""

    representation: Representation
    embedder: "Embedder | None" = None


def choose_backbone(inputs: Inputs, settings: Settings) -> tuple[Backbone | None, list[str]]:
    """The backbone to use, if any, and notes. Only the default may be done without."""
    asked = settings.backbone not in (None, NO_BACKBONE)
    if asked and inputs.embeddings is not None:
        raise InputError("--embeddings takes the place of a backbone. Leave out --backbone.")
    # Beside a network it only finds cues, and the size is the network's.
    size = None if settings.asks_for_a_network or settings.scan_only else settings.size
    if settings.backbone is not None and asked:
        return find_backbone(settings.backbone, size), []
    if settings.scan_only or settings.backbone == NO_BACKBONE or inputs.embeddings is not None:
        return None, []
    if (size or _typical_side(inputs.dataset)) <= LARGEST_SMALL_IMAGE:
        return None, []
    try:
        return find_backbone(DEFAULT_BACKBONE, size), []
    except Unavailable as error:
        announce(note := notes.no_backbone(error))
        return None, [note]


@contextmanager
def frozen_features(
    inputs: Inputs, backbone: Backbone | None, device: str, scheduler: Any
) -> Iterator[Features | None]:
    """The connection to `scheduler` stays open, for the edited images that come later."""
    images = inputs.dataset.images
    if backbone is None or images is None:
        yield None if inputs.embeddings is None else Features(inputs.embeddings)
        return
    # It imports torch, which a scan alone does without.
    from featrace.modalities.images.encoding.embedder import Embedder

    with ExitStack() as stack:
        engine = None
        if scheduler is not None:
            from featrace.jobs.sweep.scheduler import connect

            engine = on_workers(stack.enter_context(connect(scheduler)), backbone, device)
        embedder = Embedder(backbone, device, engine=engine)
        yield Features(embedder.represent(images.reader, len(inputs.dataset)), embedder)


def _typical_side(dataset: Dataset) -> float:
    assert dataset.images is not None
    return float(np.median(dataset.images.shorter_sides(dataset.rows_of(TRAIN))))
