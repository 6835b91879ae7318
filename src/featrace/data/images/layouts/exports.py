"""Tables that are saved as JSON or for MATLAB."""

import json
from typing import Any

import numpy as np
import pandas as pd

from featrace.data.images.content import Content, open_content, read_content, size_of
from featrace.data.images.splits import plain_split
from featrace.errors import InputError

# A larger MATLAB file holds features, and not a list.
_MOST_MATLAB_BYTES = 2**26


def json_rows(name: str, content: Content) -> pd.DataFrame:
    """A list of rows, one row a line, {file: label}, {split or label: files}, or an export.

    The exports are those of Label Studio and of FiftyOne.
    """
    data = read_content(content)
    if name.lower().endswith(".json") and b'"categories"' in data and b'"annotations"' in data:
        raise InputError(
            f"{name} holds COCO annotations. For its boxes, give the folder that holds it and the "
            "images, with --labels-from boxes."
        )
    try:
        if name.lower().endswith(".json"):
            rows = json.loads(data)
        else:
            rows = [json.loads(line) for line in data.splitlines() if line.strip()]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON ({error}). Export it again.") from None
    try:
        return pd.DataFrame(_rows(rows))
    except (TypeError, LookupError, AttributeError):
        raise InputError(
            f"{name} is not a list of rows. Give one JSON object for each image."
        ) from None


def matlab_rows(name: str, content: Content) -> pd.DataFrame:
    """The longest vectors of the file, or its array of records, as columns."""
    from scipy.io import loadmat

    try:
        if size_of(content) > _MOST_MATLAB_BYTES:
            raise ValueError("it is too large for one")
        with open_content(content) as file:
            saved = loadmat(file, squeeze_me=True)
        arrays = {k: a for k, a in saved.items() if isinstance(a, np.ndarray) and a.ndim == 1}
        longest = max(arrays.values(), key=len)
    except Exception as error:  # SciPy raises many unrelated kinds on a file that it cannot read.
        raise InputError(f"{name} holds no list that can be read ({error}).") from None
    if longest.dtype.names:
        arrays = {key: longest[key] for key in longest.dtype.names}
    return pd.DataFrame({k: a.tolist() for k, a in arrays.items() if len(a) == len(longest)})


def _rows(document: Any) -> list[dict[str, Any]]:
    if isinstance(document, list):
        is_task = [{"data", "annotations"} <= row.keys() for row in document]
        return [_task(row) if task else row for row, task in zip(document, is_task, strict=True)]
    if isinstance(labels := document.get("labels"), dict):
        names = document.get("classes")
        document = {f: names[k] if names and isinstance(k, int) else k for f, k in labels.items()}
    if all(isinstance(files, list) for files in document.values()):
        key = "split" if sum(bool(plain_split(name)) for name in document) > 1 else "label"
        return [{"file": file, key: name} for name, own in document.items() for file in own]
    if not all(label is None or np.isscalar(label) for label in document.values()):
        raise TypeError("neither rows nor labels")
    return [{"file": file, "label": label} for file, label in document.items()]


def _task(task: dict[str, Any]) -> dict[str, Any]:
    """Label Studio's task as a row, with a column for each control of the kind Choices."""
    choices: dict[str, set[str]] = {}
    for annotation in task["annotations"]:
        for result in () if annotation.get("was_cancelled") else annotation["result"]:
            if result.get("type") == "choices":
                choices.setdefault(result["from_name"], set()).update(result["value"]["choices"])
    return {**task["data"], **{control: sorted(own) for control, own in choices.items()}}
