"""What an artefact is, as data, and the one place where that becomes its name."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal[
    "named",  # `subject` is the whole name
    "statistic",  # `subject` is high, or low
    "processed",  # `subject` says how
    "moving_mark",
    "line",
    "mark",
    "changing_mark",
    "edge_mark",
    "overlay",
    "stripes",
]

THIRDS = (
    ("top left", "top", "top right"),
    ("left", "centre", "right"),
    ("bottom left", "bottom", "bottom right"),
)
_PHRASES: dict[Kind, str] = {
    "named": "{subject}",
    "statistic": "{end} {subject}",
    "processed": "{subject}",
    "moving_mark": "mark at varying places",
    "line": "line at {places}",
    "mark": "mark at {places}",
    "changing_mark": "changing mark at {places}",
    "edge_mark": "mark at the edges",
    "overlay": "fixed pattern over the whole image",
    "stripes": "stripes {value} px apart",
}


@dataclass(frozen=True)
class Place:
    """Where a class has the artefact: first and last rows and columns, or cycles a pixel."""

    label: int
    rows: tuple[int, int] | None = None
    columns: tuple[int, int] | None = None
    frequency: tuple[float, float] | None = None


@dataclass(frozen=True)
class Description:
    """`view` names the part of the full-size image that showed it. `ordinal` parts namesakes.

    side: of the resized square in which `places` are counted, or 0 if in the files' own pixels.
    """

    kind: Kind
    subject: str = ""
    high: bool = True
    value: str = ""
    places: tuple[Place, ...] = ()
    view: str = ""
    ordinal: int = 1
    side: int = 0

    @property
    def name(self) -> str:
        name = self._what()
        if self.view:
            name += f" in the {self.view}, at full size"
        if self.ordinal > 1:
            name += f" ({self.ordinal})"
        return name

    def _what(self) -> str:
        in_order = sorted(self.places, key=lambda place: place.label)
        return _PHRASES[self.kind].format(
            subject=self.subject,
            end="high" if self.high else "low",
            value=self.value,
            places=" or ".join(dict.fromkeys(_where(place, self.side) for place in in_order)),
        )


def _where(place: Place, side: int) -> str:
    if place.rows is None or place.columns is None:
        return ""
    if side:
        down, across = (3 * (sum(span) + 1) // (2 * side) for span in (place.rows, place.columns))
        return f"the {THIRDS[down][across]}"
    spans = {"row": place.rows, "column": place.columns}
    single = [f"{axis} {first}" for axis, (first, last) in spans.items() if first == last]
    return ", ".join(single or [f"{axis}s {first}-{last}" for axis, (first, last) in spans.items()])
