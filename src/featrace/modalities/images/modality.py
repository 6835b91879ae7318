"""Images as a modality. What imports torch is imported late, since a scan alone does without it."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from featrace.arrays import Array, Pixels
from featrace.checks.base import Check, CheckResult, PartialInput
from featrace.data.cluster import current_cluster
from featrace.data.dataset import TRAIN, Dataset
from featrace.data.duplicates import NearDuplicates
from featrace.data.embeddings import Embeddings
from featrace.data.split import Split
from featrace.errors import InputError
from featrace.evaluate.mitigations import ALL
from featrace.evaluate.model import Mitigation
from featrace.issues.issue import Issue
from featrace.modalities.base import Encoder, Facts, Inspection, Modality, Offer
from featrace.modalities.images.checks.artefacts import Artefacts
from featrace.modalities.images.checks.blanks import Blanks
from featrace.modalities.images.checks.headers import Headers
from featrace.modalities.images.content import ImageNamer, ImageSubjects, have_subjects
from featrace.modalities.images.duplicates.in_images import near_images
from featrace.modalities.images.images import Images
from featrace.modalities.images.partial_inputs import partial_inputs
from featrace.modalities.images.thumbnails import sketches, thumbnails_table
from featrace.modalities.settings import NO_BACKBONE, Settings, named, source_text
from featrace.models.backbone import DEFAULT_BACKBONE, Backbone, find_backbone
from featrace.models.hub import Unavailable
from featrace.progress import announce

if TYPE_CHECKING:
    from featrace.evaluate.learner import Learner
    from featrace.evaluate.study import Study
    from featrace.modalities.images.editing.editor import ImageEditor
    from featrace.modalities.images.encoding.embedder import Embedder
    from featrace.training.augmentations import Transform

# Up to this size a pretrained model has little to work on, and a network trains quickly.
LARGEST_SMALL_IMAGE = 64


def size_to_hold(settings: Settings) -> int | None:
    """A backbone reads the files again at its own size, so for it only small copies are held."""
    if settings.scan_only or (settings.backbone == NO_BACKBONE and settings.model is None):
        return settings.size
    if not settings.asks_for_a_network:
        return settings.size and min(settings.size, LARGEST_SMALL_IMAGE)
    if settings.size is None and settings.model is not None:
        from featrace.training.user_models import input_size

        return input_size(settings.model)
    return settings.size


class ImageModality(Modality):
    """A network's finished trainings are kept under `work`."""

    name = "images"
    has_samples = True

    def __init__(
        self,
        images: Images,
        settings: Settings,
        embeddings: Embeddings | None,
        work: Path | None,
    ) -> None:
        super().__init__(settings, embeddings)
        self.images, self._work = images, work
        self._embedder: Embedder | None = None
        self._network: Learner | None = None
        self._namer = ImageNamer(images.reader, None, settings, self.notes)
        self._own_checks: list[Check] = []
        self._own_augmentations: dict[str, Transform] = {}

    def near_duplicates(self, dataset: Dataset, rows: Array) -> NearDuplicates:
        given = None if self.embeddings is None else self.embeddings.matrix
        return near_images(self.images, dataset, rows, given, self.notes)

    def encode(self, dataset: Dataset) -> None:
        settings, backbone = self.settings, self._choose_backbone(dataset)
        if settings.attributes and backbone is None and self.embeddings is None:
            raise InputError(
                f"--attribute needs embeddings. {self.without_embeddings.reason} Give --backbone "
                f"{DEFAULT_BACKBONE}."
            )
        if settings.namer not in (None, NO_BACKBONE) or settings.attributes:
            assert self._namer.captioner is not None
        features, augmentations = named(settings.cues), named(settings.augmentations)
        self._load_plugins(features, {} if settings.scan_only else augmentations)
        if backbone is not None:
            self._embed(backbone, len(dataset))

    def prepare(self, dataset: Dataset, split: Split) -> None:
        settings = self.settings
        if not settings.scan_only and (self.embeddings is None or settings.asks_for_a_network):
            from featrace.modalities.images.networks.network import NetworkLearner

            plugins = *named(settings.cues).values(), *named(settings.augmentations).values()
            code = [source_text(own) for own in plugins]
            self._network = NetworkLearner(
                dataset, self.images, split, self._masks, settings, self._work, code
            )

    def checks(self) -> list[Check]:
        images, shrunk = self.images, self._network is not None
        return [
            *self._own_checks,
            Blanks(images),
            Artefacts(images, shrunk),
            Headers(images, shrunk),
        ]

    def read(self, row: int) -> Pixels:
        return self.images.reader.read(int(row))

    def subjects(self, rows: Array) -> ImageSubjects | None:
        if self._embedder is None or self._masks is None or not have_subjects(self._masks[rows]):
            return None
        return ImageSubjects(self._embedder, self.images.reader, self._masks)

    def namer(self) -> ImageNamer | None:
        return None if self.settings.namer == NO_BACKBONE else self._namer

    def partial_inputs(self, rows: Array) -> list[PartialInput]:
        return partial_inputs(self.images, rows, self._masks)

    def editor(self) -> "ImageEditor | None":
        from featrace.modalities.images.editing.editor import ImageEditor

        if self._network is not None:
            return ImageEditor(self.images, masks=self._masks)
        return ImageEditor(self.images, self._embedder, self._masks) if self._embedder else None

    def learner(self, dataset: Dataset, split: Split, issues: list[Issue]) -> "Learner":
        return self._network or super().learner(dataset, split, issues)

    def offer(self, study: "Study", weighing: dict[str, Mitigation]) -> Offer:
        from featrace.modalities.images import augmentations

        own, evaluator = tuple(self._own_augmentations), study.evaluator
        if (editor := self.editor()) is None:
            return Offer(weighing, list(weighing), own)
        offered = augmentations.on_offer(weighing, evaluator, editor, self._own_augmentations)
        left = augmentations.strength_left(offered, evaluator, editor, study.split.train)
        return Offer(offered, augmentations.shortlist(offered, left, own, evaluator), own, left)

    def inspect(self, study: "Study") -> Inspection:
        from featrace.modalities.images.regions import inspect_regions

        if (editor := self.editor()) is None:
            return Inspection()
        has_subject = self._masks is None or have_subjects(self._masks[study.split.train])
        # Colours and bands say nothing of a background or an attribute, and cost a probe passes.
        is_content = len(study.evaluator.unwanted) == len(study.evaluator.against)
        spared = editor.embedder is not None and is_content
        wanted = not spared or ALL in (self.settings.remedies or ())
        return inspect_regions(study, editor, has_subject, with_aspects=wanted)

    def sketch(self) -> Array:
        return self._sketches if self.embeddings is None else self.embeddings.matrix

    def sizes(self, count: int) -> Array:
        return self.images.sizes()

    def previews(self, shown: Array, others: Array, boxes: dict[int, Array]) -> pd.DataFrame:
        return thumbnails_table(self.images, self._masks, shown, others, boxes)

    def facts(self) -> Facts:
        images, encoder = self.images, None
        if self._embedder is not None:
            encoder = Encoder(self._embedder.backbone.name, self._embedder.backbone.size)
        return Facts(True, images.resized, images.headers is not None, encoder, images.size)

    @cached_property
    def _sketches(self) -> Array:
        return sketches(self.images)

    @property
    def _masks(self) -> Array | None:
        return None if self.embeddings is None else self.embeddings.masks

    def _choose_backbone(self, dataset: Dataset) -> Backbone | None:
        """If --backbone cannot be loaded the audit fails. Without the default it is incomplete."""
        settings = self.settings
        # Beside a network it only finds spurious features, and the size is the network's.
        size = None if settings.asks_for_a_network or settings.scan_only else settings.size
        if settings.backbone is not None and settings.backbone != NO_BACKBONE:
            return find_backbone(settings.backbone, size)
        if settings.scan_only or settings.backbone == NO_BACKBONE or self.embeddings is not None:
            flag = "--scan-only" if settings.scan_only else "--backbone none"
            self.without_embeddings = CheckResult.skipped(f"{flag} computes no embeddings.")
            return None
        side = size or np.median(self.images.shorter_sides(dataset.rows_of(TRAIN)))
        if side <= LARGEST_SMALL_IMAGE:
            self.without_embeddings = CheckResult.skipped(
                f"Images of up to {LARGEST_SMALL_IMAGE} px are embedded only with --backbone."
            )
            return None
        try:
            return find_backbone(DEFAULT_BACKBONE, size)
        except Unavailable as error:
            self.without_embeddings = CheckResult.failed("The backbone could not be loaded.")
            self.notes.append(f"{error} The audit went on without a backbone, on a small network.")
            announce(self.notes[-1])
            return None

    def _load_plugins(self, features: dict[str, Any], augmentations: dict[str, Any]) -> None:
        if features:
            from featrace.modalities.images.checks.user_features import UserFeatures

            self._own_checks.append(UserFeatures(features, self.images))
        for name, plugin in augmentations.items():
            from featrace.training.user_transforms import per_sample

            self._own_augmentations[name] = per_sample(name, plugin, self.images.size)

    def _embed(self, backbone: Backbone, count: int) -> None:
        from featrace.modalities.images.encoding.embedder import Embedder
        from featrace.modalities.images.encoding.remote import Workers

        device, cluster = self.settings.device, current_cluster()
        engine = None if cluster is None else Workers(cluster, backbone, device)
        self._embedder = Embedder(backbone, device, engine=engine)
        self.embeddings = self._embedder.represent(self.images.reader, count)
        self._namer.masks, self.finds_look_alikes = self.embeddings.masks, True
