"""The samples as the page's script reads them: `Data` in scripts/samples.js has the same fields."""

import base64
import json
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from featrace.arrays import Array
from featrace.reporting.pages.audit.album import BOX, Album, image_uri
from featrace.runs.record import Run

# The page stays under 25 MB. This leaves room for its figures and its text.
_MOST_CHARACTERS = 22_000_000
_MOST_FOR_ROWS = 7_000_000
# What a sample takes beside its name, and again for each finding that it is part of.
_FOR_A_ROW, _FOR_A_MEMBER = 45, 35


def browser_data(run: Run, album: Album) -> Markup:
    """JSON that can stand inside a script element."""
    samples, members = run.tables["browser"], run.tables["finding_samples"]
    rows = _listed_rows(run, album)
    listed, members = samples.iloc[rows], members[members["row"].isin(rows)]
    classes = pd.Index(run["classes"])
    split, splits = pd.factorize(listed["split"])
    data: dict[str, Any] = {
        "total": len(samples),
        "classes": classes.tolist(),
        "splits": splits.tolist(),
        "row": rows.tolist(),
        "file": listed["file"].tolist(),
        "label": classes.get_indexer(listed["label"]).tolist(),
        "predicted": classes.get_indexer(listed["predicted"]).tolist(),
        "split": split.tolist(),
        **{key: _numbers(listed[key]) for key in ("confidence", "suspicion", "width", "height")},
        "findings": [_finding(own, members, run) for own in run["findings"]],
    }
    room = _MOST_CHARACTERS - album.size - len(_as_json(data).encode(errors="replace"))
    return Markup(_as_json(data | {"pictures": _pictures(run, album, rows, room)}))


def _listed_rows(run: Run, album: Album) -> Array:
    """All of them, or else those with a picture and as many random others as there is room for."""
    samples, members = run.tables["browser"], run.tables["finding_samples"]
    order = np.random.default_rng(0).permutation(len(samples))
    shown = run.tables.get("excerpts", run.tables["thumbnails"])["row"]
    order = pd.unique(np.concatenate([album.rows, shown, order]))
    order = order.astype(int)
    sizes = np.array([len(_as_json(file).encode(errors="replace")) for file in samples["file"]])
    sizes = sizes + _FOR_A_MEMBER * np.bincount(members["row"].astype(int), minlength=len(samples))
    return np.sort(order[np.cumsum(sizes[order] + _FOR_A_ROW) <= _MOST_FOR_ROWS])


def _finding(finding: dict[str, Any], members: pd.DataFrame, run: Run) -> dict[str, object]:
    own = members[members["finding"] == finding["id"]]
    boxed = own.dropna(subset=BOX)
    contents = [cue.get("content") for cue in run["cues"] if cue["id"] in finding["cues"]]
    return {
        "id": finding["id"],
        "overlaid": len(boxed) > 0 or any(about["in_background"] for about in contents if about),
        "rows": own["row"].tolist(),
        "scores": _numbers(own["score"]),
        "boxes": dict(
            zip(boxed["row"], boxed[BOX].round().astype(int).values.tolist(), strict=True)
        ),
    }


def _pictures(run: Run, album: Album, rows: Array, room: int) -> dict[int, dict[str, object]]:
    """The script takes a gallery's images from the page itself, so that none is there twice."""
    thumbnails, in_a_gallery = run.tables["thumbnails"], set(album.rows)
    pictures = {}
    for own in thumbnails[thumbnails["row"].isin(rows)].itertuples():
        picture = {
            "large": own.large,
            "image": None if own.row in in_a_gallery else image_uri(own.image),
            "detail": own.detail and image_uri(own.detail),
            "mask": base64.b64encode(own.mask).decode(),
        }
        picture = {key: value for key, value in picture.items() if value}
        room -= len(_as_json({own.row: picture}))
        if room < 0 and own.row not in in_a_gallery:
            break
        pictures[int(own.row)] = picture
    if (excerpts := run.tables.get("excerpts")) is not None:
        for own in excerpts[(excerpts["section"] == "") & excerpts["row"].isin(rows)].itertuples():
            pictures[int(own.row)] = {"text": own.text}
    return pictures


def _numbers(column: pd.Series) -> list[float | None]:
    """To four digits, with null for NaN."""
    rounded = (float(f"{value:.4g}") if value % 1 else value for value in column.astype(float))
    return [None if not np.isfinite(v) else int(v) if v == int(v) else v for v in rounded]


def _as_json(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    # Nothing can then end the element or open a comment in it.
    return text.replace("<", "\\u003c")
