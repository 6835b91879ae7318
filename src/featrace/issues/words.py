"""Classes and shares as a finding's reader would say them."""

from collections.abc import Iterable, Sequence
from typing import Protocol

_MOST_NAMED = 3


class HasClasses(Protocol):
    """A `Dataset`. Reports use these words too, and may not import the readers of data."""

    @property
    def classes(self) -> Sequence[str]: ...


def quoted(name: object) -> str:
    """A user's name in a sentence. The report sets what is in these quotes apart from the rest."""
    return f"“{name}”"


def joined(parts: Sequence[str], most: int = _MOST_NAMED) -> str:
    """`a`, `a and b`, `a, b and c`, or `a, b, c and 2 more`."""
    if len(parts) > most:
        parts = [*parts[:most], f"{len(parts) - most:,} more"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def class_list(labels: Iterable[int], dataset: HasClasses, most: int = _MOST_NAMED) -> str:
    return joined([quoted(dataset.classes[label]) for label in labels], most)


def points(accuracy: float) -> str:
    count = round(100 * accuracy)
    return "1 point" if count == 1 else f"{count} points"


def points_within(accuracy: float, interval: Sequence[float]) -> str:
    """An effect with its 95% interval, as a finding and the report's tables both give it."""
    low, high = (round(100 * end) for end in interval)
    return f"{points(accuracy)} ({low} to {high})"


def percent(share: float) -> str:
    """Rounding never turns some into none, or most into all."""
    text = f"{share:.0%}"
    if text == "0%" and share > 0:
        return "under 1%"
    return "over 99%" if text == "100%" and share < 1 else text
