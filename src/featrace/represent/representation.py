"""What every stage after this one sees of the samples."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from featrace.arrays import Array

Source = Literal["pixels", "file", "content", "metadata"]


@dataclass(frozen=True)
class Column:
    """A column that means something to people, so that a cue can be named after it.

    levels: the column holds indices into these values. Otherwise it holds a measurement.
    ends: what to call samples that measure high, and low, if not "high NAME" and "low NAME".
    """

    name: str
    family: str
    levels: tuple[str, ...] = ()
    ends: tuple[str, str] | None = None


@dataclass(frozen=True, eq=False)
class Representation:
    """A matrix (samples, features), in the order of the dataset's rows.

    columns: one for each feature, or none if the features have no meaning one by one.
    views: named runs of features, such as a backbone's class token.
    masks: (samples, G, G) from 0 to 1, where the subject is in each image squashed to a square.
    """

    name: str
    matrix: Array
    source: Source
    columns: tuple[Column, ...] = ()
    views: Mapping[str, slice] = field(default_factory=dict)
    masks: Array | None = None

    def view(self, name: str) -> Array:
        """The features of one view, or all of them if there is no such view."""
        return self.matrix[:, self.views.get(name, slice(None))]
