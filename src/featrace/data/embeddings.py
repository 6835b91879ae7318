"""Samples as vectors."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from featrace.arrays import Array


@dataclass(frozen=True, eq=False)
class Embeddings:
    """A matrix (samples, features), in the order of the dataset's rows.

    views: named runs of features, such as a backbone's class token.
    masks: where the subject lies in each sample, in the modality's own form, if the encoder knows.
    """

    matrix: Array
    views: Mapping[str, slice] = field(default_factory=dict)
    masks: Array | None = None

    def view(self, name: str) -> Array:
        """The features of one view, or all of them if there is no such view."""
        return self.matrix[:, self.views.get(name, slice(None))]
