"""TensorBoard's event files."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from featrace.data.logs.frames import LogFrame, Scalar, from_scalars, side_by_side
from featrace.data.logs.names import is_held_out, words
from featrace.errors import InputError
from featrace.progress import stage

# Around each event stand its length and two checksums.
_FRAMING_BYTES = 16


def read_events(root: Path, files: list[Path], notes: list[str]) -> LogFrame:
    """Folders such as train/ and validation/ prefix their tags, and any other folder is a run.

    The files of a folder are one run, until one of them starts again from the beginning.
    """
    pieces = []
    with stage("Reading the events", len(files)) as advance:
        for file in files:
            folders = file.parent.relative_to(root).parts
            splits = [name for name in folders[-1:] if _is_split(name)]
            folder = "/".join(folders[: len(folders) - len(splits)]) or "."
            if scalars := list(_scalars(file, "".join(f"{name}/" for name in splits), notes)):
                pieces.append((folder, file, scalars))
            advance(1)
    runs: dict[str, list[Scalar]] = {}
    latest: dict[str, str] = {}
    # By time within a folder, so that a fit's train/ and validation/ files follow each other.
    order = {folder: at for at, folder in enumerate(dict.fromkeys(piece[0] for piece in pieces))}
    for folder, file, scalars in sorted(pieces, key=lambda p: (order[p[0]], p[2][0].time)):
        name = latest.setdefault(folder, file.name if folder == "." else folder)
        if _starts_again(scalars, runs.get(name, [])):
            name = latest[folder] = file.relative_to(root).as_posix()
        runs.setdefault(name, []).extend(scalars)
    if not runs:
        raise InputError(f"{root} has TensorBoard events, but no scalars. Log a loss or accuracy.")
    return side_by_side({name: from_scalars(scalars) for name, scalars in runs.items()})


def _is_split(folder: str) -> bool:
    return is_held_out(folder) or words(folder) == {"train"} or folder.lower().endswith("_train")


def _starts_again(later: list[Scalar], earlier: list[Scalar]) -> bool:
    """Does every curve that both hold begin no later in `later`? One value is no curve."""
    new, old = _first_steps(later), _first_steps(earlier)
    shared = new.keys() & old.keys()
    return bool(shared) and all(new[tag] <= old[tag] for tag in shared)


def _first_steps(scalars: list[Scalar]) -> dict[str, int]:
    counts = Counter(scalar.tag for scalar in scalars)
    return {scalar.tag: scalar.step for scalar in reversed(scalars) if counts[scalar.tag] > 1}


def _scalars(file: Path, prefix: str, notes: list[str]) -> Iterator[Scalar]:
    try:
        from tensorboard.backend.event_processing.event_file_loader import RawEventFileLoader
        from tensorboard.compat.proto.event_pb2 import Event
    except ImportError:
        raise InputError(
            f"Reading {file} needs TensorBoard: pip install 'featrace[tensorboard]'."
        ) from None
    unread = file.stat().st_size
    for record in RawEventFileLoader(str(file)).Load():
        unread -= len(record) + _FRAMING_BYTES
        event = Event.FromString(record)
        for entry in event.summary.value:
            if (value := _number(entry)) is not None:
                yield Scalar(event.wall_time, event.step, prefix + entry.tag, value)
    # The loader stops at a bad record without a word.
    if unread > 0:
        notes.append(f"{file.name} is cut short or damaged; it was read up to there.")


def _number(entry: Any) -> float | None:
    """PyTorch writes plain values; TensorFlow 2 and Keras write tensors of no dimensions."""
    if entry.HasField("simple_value"):
        return float(entry.simple_value)
    if not entry.HasField("tensor") or entry.tensor.tensor_shape.dim:
        return None
    from tensorboard.util.tensor_util import make_ndarray

    value = make_ndarray(entry.tensor)
    return float(value) if value.dtype.kind in "fiu" else None
