"""JSON logs: one document, or several in a row, as JSON Lines and appending leave them."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from featrace.data.logs.frames import LogFrame, end_to_end
from featrace.data.logs.in_memory import from_memory
from featrace.data.tables.text import find_encoding, open_text
from featrace.data.wording import counted
from featrace.errors import InputError

MAX_JSON_BYTES = 2**30
_BLOCK = 2**20
# A kill leaves one broken line. With more than this, the file is something else.
_MOST_BROKEN = 10
# No line of JSON starts like a comment or a code fence. NULs are what a power cut leaves.
_NOT_JSON = re.compile(r"(?m)^\ufeff?[ \t]*(//|#|```).*|^\ufeff|\x00+")
_CONTENT = re.compile(r"\S")
_NEXT_DOCUMENT = re.compile(r"(?m)^[{\[]")


def read_json(path: Path, notes: list[str]) -> LogFrame:
    documents = [_history(document) for document in _documents(path, _text(path), notes)]
    if len(documents) > 1 and not all(map(_is_whole_log, documents)):
        documents = [documents]
    if all(isinstance(document, list) for document in documents):
        documents = [[row for document in documents for row in document]]
    return end_to_end([_as_frame(document, path, notes) for document in documents])


def _text(path: Path) -> str:
    # Asked for the limit in one call, Python would set that much memory aside first.
    blocks: list[str] = []
    with open_text(path, find_encoding(path, [])) as file:
        while block := file.read(_BLOCK):
            blocks.append(block)
            if len(blocks) * _BLOCK > MAX_JSON_BYTES:
                raise InputError(f"{path} is past the limit of 1 GiB for JSON. Save it as CSV.")
    return _NOT_JSON.sub("", "".join(blocks))


def _documents(path: Path, text: str, notes: list[str]) -> list[Any]:
    decoder = json.JSONDecoder(parse_constant=lambda _: np.inf)
    documents: list[Any] = []
    broken: list[int] = []
    start = _CONTENT.search(text)
    while start:
        try:
            document, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            if not documents or len(broken) == _MOST_BROKEN:
                raise InputError(f"{path} is not valid JSON: {error}. Mend it.") from None
            broken.append(text.count("\n", 0, start.start()) + 1)
            start = _NEXT_DOCUMENT.search(text, start.end())
        else:
            documents.append(document)
            start = _CONTENT.search(text, end)
    if broken:
        notes.append(f"Skipped {counted(len(broken), 'incomplete line')}, from line {broken[0]:,}.")
    return documents


def _history(document: Any) -> Any:
    if isinstance(document, dict):
        return document.get("log_history", document.get("history", document))
    return document


def _is_whole_log(document: Any) -> bool:
    """A list of rows or an object of lists, and not one row."""
    if isinstance(document, dict):
        return all(isinstance(column, list) for column in document.values())
    return isinstance(document, list) and all(isinstance(row, dict) for row in document)


def _as_frame(content: Any, path: Path, notes: list[str]) -> LogFrame:
    if not isinstance(content, list) or not all(isinstance(row, dict) for row in content):
        return from_memory(content, notes, path)
    # After training, Hugging Face scores the best checkpoint and logs that at the last step.
    ends = [index for index, row in enumerate(content) if "train_runtime" in row]
    if ends and not any("loss" in row for row in content[ends[-1] :]):
        content = content[: ends[-1]]
    log = from_memory(pd.json_normalize(content, sep="/"), notes, path)
    # A null may stand for NaN, but a key that is absent does not.
    return replace(log, blank_may_be_nan=len(set(map(frozenset, content))) == 1)
