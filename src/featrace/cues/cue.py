"""Something in the samples, or in their files, that goes with the class."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from featrace.arrays import Array, Pixels
from featrace.cues.content.content import Content
from featrace.cues.description import Description
from featrace.cues.edit.editors import Editor
from featrace.cues.families import Family
from featrace.modalities.images.pixels.planes import Scorer
from featrace.represent.representation import Source
from featrace.stats.separation import Evidence

Looks = Literal["artificial", "undetermined", "natural"]
Doubt = Literal["evidence", "subject", "model"]

# A class of which this share carries a cue has it throughout.
WHOLE_CLASS = 0.97


@dataclass(frozen=True, eq=False)
class Cue:
    """A cue's meaning is in `description`. Its `name` is for people, and no code reads it.

    target: the class that it marks. scores: (N,), above zero for carriers, NaN if not examined.
    scorer: gives such scores to new images. gauge: its strength itself, where the scorer may tell
        carriers by a side effect.
    editors: take it out or shuffle it. own_shuffle, own_removal: the user's functions for that.
    picture: (3, H, W), its template, map or spectrum. template: a fixed mark's values.
    survives: whether the model's input still shows it; None if that cannot be told.
    also: what else its carriers have in common.
    doubt: why it is undetermined: too little evidence, the subject could cause it, or nothing but
        the model's own answers shows it.
    probability: that it is no part of what the classes mean, where a calibrated flag gives one.
    boxes: (N, 4), left, top, right and bottom of a mark in the file's own pixels; NaN for none.
    exceptions: (N,) for a cue made of content. Above zero, a sample goes against the cue.
    content: the rest of what is known of such a cue.
    columns: those of the metadata that go with it.
    """

    description: Description
    family: Family
    looks: Looks
    target: int
    scores: Array
    evidence: Evidence | None
    source: Source = "pixels"
    scorer: Scorer | None = None
    gauge: Scorer | None = None
    editors: tuple[Editor, ...] = ()
    own_shuffle: Callable[..., Any] | None = None
    own_removal: Callable[..., Any] | None = None
    picture: Pixels | None = None
    template: Array | None = None
    survives: bool | None = True
    also: tuple[Description, ...] = ()
    doubt: Doubt | None = None
    probability: float | None = None
    boxes: Array | None = None
    exceptions: Array | None = None
    content: Content | None = None
    columns: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.description.name

    @property
    def flagged(self) -> bool:
        return self.looks == "artificial"

    @property
    def carriers(self) -> Array:
        return self.scores > 0

    @property
    def can_shuffle(self) -> bool:
        return bool(self.editors) or self.own_shuffle is not None

    @property
    def unwanted(self) -> bool:
        """Whether the model should do without it, by an edit or by leaving out its carriers."""
        if self.content:
            return False
        return self.own_shuffle is not None or (self.flagged and bool(self.survives))

    def identifier(self, classes: tuple[str, ...]) -> str:
        """The same in every audit that finds this cue, though its share or its edges move."""
        about = self.description
        if self.content:
            # Its name depends on the words at hand, and its target on the sizes of the classes.
            tied = sorted(classes[label] for label in self.content.classes)
            digest = hashlib.sha256(ascii([tied, about.ordinal]).encode()).hexdigest()
            return f"{self.family.name}-{digest[:8]}"
        parts = [self.source, about.kind, about.subject, about.high, about.view, about.ordinal]
        if about.kind == "value" and self.source != "metadata":
            parts.append(about.value)
        labels = {place.label for place in about.places} | {self.target}
        parts += sorted(classes[label] for label in labels)
        return f"{self.family.name}-{hashlib.sha256(ascii(parts).encode()).hexdigest()[:8]}"

    def shares(self, labels: Array, rows: Array, n_classes: int) -> Array:
        """The fraction of each class's examined `rows` that carries it."""
        scores, labels = self.scores[rows], labels[rows]
        examined = np.bincount(labels, ~np.isnan(scores), n_classes)
        return np.asarray(np.bincount(labels, scores > 0, n_classes) / examined.clip(1))

    def may_be_signal(self, shares: Array) -> bool:
        """Whether a class's own subject could make it: a quality of scenes, or of a whole class."""
        of_processing = self.source in ("file", "metadata") or self.family.of_processing
        whole_class = shares.max() > WHOLE_CLASS and not self.description.places
        return bool(self.family.of_scenes or (whole_class and not of_processing))
