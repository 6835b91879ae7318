"""The galleries of a page. They are plain HTML, so that they show without script."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrace.reporting.figures import data_uri
from featrace.runs.excerpts import segments
from featrace.runs.record import Run

BOX = ["left", "top", "right", "bottom"]
_PNG_SIGNATURE = b"\x89PNG"


@dataclass(frozen=True)
class Tile:
    """`ratio` is width over height. `box` is a mark's left, top, width and height, in percent.

    excerpt: of a text or a row, in segments of which every second is marked.
    """

    row: int
    file: str
    label: str
    split: str
    predicted: str
    uri: str | None
    ratio: float
    box: tuple[float, ...] | None
    excerpt: list[str]


class Album:
    """`samples` is the table `browser`, with what the manifest adds to it."""

    def __init__(self, run: Run) -> None:
        self.samples, self._galleries = _samples_of(run), run.tables["galleries"]
        self.all_pairs = _pairs_of(run)
        members = run.tables["finding_samples"].dropna(subset=BOX)
        members = members[members["row"].isin(self._galleries["row"])]
        places = zip(members["finding"], members["row"], strict=True)
        self._boxes = dict(zip(places, members[BOX].to_numpy(float), strict=True))
        thumbnails = run.tables["thumbnails"]
        self._images = dict(zip(thumbnails["row"], thumbnails["image"], strict=True))
        excerpts = run.tables.get("excerpts", pd.DataFrame(columns=["section", "row", "text"]))
        self._excerpts = excerpts.set_index(["section", "row"])["text"].to_dict()
        shown = self._galleries[["row", "partner"]].to_numpy().ravel()
        self.rows: list[int] = [int(row) for row in shown if row >= 0]
        self._shown = self.samples.iloc[sorted(set(self.rows))].to_dict("index")

    @property
    def size(self) -> int:
        """The characters that the galleries' images take in the page."""
        return sum(len(self._images.get(row, b"")) for row in self.rows) * 4 // 3

    def n_pairs(self, finding: str) -> int:
        return int((self.all_pairs["finding"] == finding).sum())

    def galleries(self, section: str) -> list[tuple[str, list[Tile]]]:
        entries = self._galleries[self._galleries["section"] == section]
        return [
            (str(title), [self._tile(row, section) for row in own["row"]])
            for title, own in entries[entries["partner"] < 0].groupby("title", sort=False)
        ]

    def pairs(self, section: str) -> list[tuple[Tile, Tile]]:
        entries = self._galleries[self._galleries["section"] == section]
        pairs = entries.loc[entries["partner"] >= 0, ["row", "partner"]].to_numpy()
        return [
            (self._tile(first, section), self._tile(second, section)) for first, second in pairs
        ]

    def _tile(self, row: int, section: str) -> Tile:
        sample, image = self._shown[row], self._images.get(row)
        size, box = np.array([sample["width"], sample["height"]], float), None
        if (section, row) in self._boxes:
            left, top, right, bottom = 100 * self._boxes[section, row] / np.tile(size, 2)
            box = (left, top, right - left, bottom - top)
        return Tile(
            row=int(row),
            file=sample["file"],
            label=sample["label"],
            split=sample["given_split"],
            predicted=sample["predicted"],
            uri=image_uri(image) if image else None,
            ratio=float(np.nan_to_num(size[0] / size[1], nan=1)),
            box=box,
            excerpt=segments(text) if (text := self._excerpts.get((section, row))) else [],
        )


def _samples_of(run: Run) -> pd.DataFrame:
    """A run need not have a map, suggested labels or a manifest."""
    samples, manifest = run.tables["browser"], run.tables.get("manifest")
    added = {"suggested": "", "x": np.nan, "y": np.nan, "given_split": samples["split"]}
    added = {name: value for name, value in added.items() if name not in samples} | {"drop": False}
    if manifest is not None:
        added |= {name: manifest[name] for name in ("given_split", "drop")}
    return samples.assign(**added)


def _pairs_of(run: Run) -> pd.DataFrame:
    none = pd.DataFrame({"finding": [], "row": [], "partner": [], "exact": [], "similarity": []})
    return run.tables.get("pairs", none)


def image_uri(image: bytes) -> str:
    return data_uri(image, "image/png" if image.startswith(_PNG_SIGNATURE) else "image/jpeg")
