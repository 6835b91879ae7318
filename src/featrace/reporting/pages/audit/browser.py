"""The samples as the page's script reads them: `Data` in scripts/samples.js has the same fields."""

import base64
import hashlib
import json
import math
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from featrace.arrays import Array
from featrace.reporting.pages.audit.album import BOX, Album, image_uri
from featrace.runs.excerpts import WHOLE, unmarked
from featrace.runs.record import Run

# The page stays under 25 MB. This leaves room for its figures and its text.
_MOST_BYTES = 22_500_000
_MOST_FOR_ROWS, _MOST_ROWS = 11_000_000, 150_000
_MAP_SIDE = 10_000


def browser_data(run: Run, album: Album) -> Markup:
    """JSON that can stand inside a script element."""
    order = _by_priority(run, album)[:_MOST_ROWS]
    least = len(set(album.rows))
    while True:
        rows = np.sort(order)
        data = _columns(run, album, rows)
        size = _size(data)
        if size <= _MOST_FOR_ROWS or len(order) <= least:
            break
        order = order[: max(int(0.95 * len(order) * _MOST_FOR_ROWS / size), least)]
    pictures = _pictures(run, album, rows, _MOST_BYTES - album.size - size)
    return Markup(_as_json(data | {"key": _key(run), "pictures": pictures}))


def _by_priority(run: Run, album: Album) -> Array:
    """Where not all can be listed: those with a picture, the pairs, those on the map, the rest."""
    samples = album.samples
    shuffled = np.random.default_rng(0).permutation(len(samples))
    lists = [
        album.rows,
        run.tables.get("excerpts", run.tables["thumbnails"])["row"],
        album.all_pairs[["row", "partner"]].to_numpy().ravel(),
        shuffled[samples["x"].notna().to_numpy()[shuffled]],
        shuffled,
    ]
    return np.asarray(pd.unique(np.concatenate(lists).astype(int)))


def _columns(run: Run, album: Album, rows: Array) -> dict[str, Any]:
    listed, members, pairs = (
        album.samples.iloc[rows],
        run.tables["finding_samples"],
        album.all_pairs,
    )
    members = members[members["row"].isin(rows)]
    pairs = pairs[pairs["row"].isin(rows) & pairs["partner"].isin(rows)]
    classes = pd.Index(run["classes"])
    splits = pd.Index(pd.unique(pd.concat([listed["given_split"], listed["split"]])))
    paths = [file.rpartition("/") for file in listed["file"].tolist()]
    folder, folders = pd.factorize(np.array([head + slash for head, slash, _ in paths], object))
    columns = {
        "folder": folder,
        **{key: classes.get_indexer(listed[key]) for key in ("label", "predicted", "suggested")},
        "split": splits.get_indexer(listed["split"]),
        "given": splits.get_indexer(listed["given_split"]),
        "dropped": listed["drop"],
        "confidence": listed["confidence"].round(4),
        "suspicion": listed["suspicion"].round(2),
        **{key: listed[key] for key in ("width", "height")},
        **{key: (_MAP_SIDE * listed[key]).round() for key in ("x", "y")},
    }
    return {
        "total": len(album.samples),
        "classes": classes.tolist(),
        "splits": splits.tolist(),
        "folders": folders.tolist(),
        "rows": None if len(rows) == len(album.samples) else rows.tolist(),
        "names": [name for _, _, name in paths],
        "columns": {key: _column(values) for key, values in columns.items()},
        "pairs": _pairs(pairs[pairs["finding"] == ""]),
        "findings": [_finding(own, members, pairs, run) for own in run["findings"]],
    }


def _finding(
    finding: dict[str, Any], members: pd.DataFrame, pairs: pd.DataFrame, run: Run
) -> dict[str, object]:
    own = members[members["finding"] == finding["id"]]
    boxed = own.dropna(subset=BOX)
    contents = [cue.get("content") for cue in run["cues"] if cue["id"] in finding["cues"]]
    marked = run.tables.get("excerpts", pd.DataFrame(columns=["section", "row", "text"]))
    marked = marked[marked["section"] == finding["id"]]
    return {
        "id": finding["id"],
        "title": finding["title"],
        "overlaid": len(boxed) > 0 or any(about["in_background"] for about in contents if about),
        "rows": own["row"].tolist(),
        "scores": _column([float(f"{score:.4g}") for score in own["score"].tolist()]),
        "boxes": dict(
            zip(boxed["row"], boxed[BOX].round().astype(int).values.tolist(), strict=True)
        ),
        "excerpts": {row: text for _, row, text in marked.values if unmarked(text) != text},
        "pairs": _pairs(pairs[pairs["finding"] == finding["id"]]),
    }


def _pairs(pairs: pd.DataFrame) -> dict[str, object]:
    return {
        "rows": pairs["row"].tolist(),
        "partners": pairs["partner"].tolist(),
        "exact": _column(pairs["exact"]),
        "similarity": _column(pairs["similarity"].round(2)),
    }


def _pictures(run: Run, album: Album, rows: Array, room: int) -> dict[int, dict[str, object]]:
    """The script takes a gallery's images from the page itself, so that none is there twice."""
    thumbnails, in_a_gallery = run.tables["thumbnails"], set(album.rows)
    entries: list[tuple[int, dict[str, object]]] = []
    for own in thumbnails[thumbnails["row"].isin(rows)].itertuples():
        picture = {
            "image": None if own.row in in_a_gallery else image_uri(own.image),
            "detail": own.detail and image_uri(own.detail),
            "mask": base64.b64encode(own.mask).decode(),
        }
        entries.append((int(own.row), {key: value for key, value in picture.items() if value}))
    if (excerpts := run.tables.get("excerpts")) is not None:
        for section, key in (("", "text"), (WHOLE, "whole")):
            texts = excerpts[(excerpts["section"] == section) & excerpts["row"].isin(rows)]
            entries += [(int(own.row), {key: own.text}) for own in texts.itertuples()]
    pictures: dict[int, dict[str, object]] = {}
    for row, picture in entries:
        room -= _size({row: picture})
        if room >= 0 or row in in_a_gallery:
            pictures.setdefault(row, {}).update(picture)
    return pictures


def _key(run: Run) -> str:
    """Under it the browser keeps the decisions. Drawing the run again, or moving it, keeps it."""
    summary = {key: value for key, value in run.summary.items() if key != "files"}
    samples = run.tables["browser"]
    named = [summary, samples["file"].tolist(), samples["label"].tolist()]
    return hashlib.sha256(json.dumps(named, sort_keys=True).encode()).hexdigest()[:20]


def _column(values: Any) -> list[float | None]:
    """With null for NaN. One value stands for a column in which all are the same."""
    numbers = np.asarray(values, float)
    if len(np.unique(numbers)) == 1:
        numbers = numbers[:1]
    return [
        int(own) if own.is_integer() else own if math.isfinite(own) else None
        for own in numbers.tolist()
    ]


def _size(value: object) -> int:
    return len(_as_json(value).encode(errors="replace"))


def _as_json(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    # Nothing can then end the element or open a comment in it.
    return text.replace("<", "\\u003c")
