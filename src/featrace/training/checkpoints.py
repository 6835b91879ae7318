"""Reads the tensors of a checkpoint, and never runs a pickle."""

import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from featrace.errors import InputError
from featrace.training.devices import memory_errors

SUFFIXES = (".safetensors", ".pt", ".pth", ".ckpt", ".bin", ".pth.tar")
_IN_A_FOLDER = ("model.safetensors", "pytorch_model.bin")
_AGAIN = "Copy or save it again. If it is a few lines of text from Git, run git lfs pull."
# Deeper than any training script nests its weights, and a stop for a dict that holds itself.
_DEEPEST = 6

# Settings and scores that scripts save beside the weights. None of them is built or called.
_SKIPPED = (
    "argparse.Namespace",
    "types.SimpleNamespace",
    "torch.torch_version.TorchVersion",
    *(f"datetime.{name}" for name in ("datetime", "date", "time", "timedelta", "timezone")),
    *(f"builtins.{name}" for name in ("list", "dict", "int", "float", "range", "slice")),
    *("decimal.Decimal", "fractions.Fraction", "uuid.UUID", "zoneinfo.ZoneInfo"),
    "numpy.dtype",
    "numpy.ndarray",
    *(f"numpy.{core}.multiarray.scalar" for core in ("core", "_core")),
    *(f"numpy.{core}.multiarray._reconstruct" for core in ("core", "_core")),
    *(f"{home}.PosixPath" for home in ("pathlib", "pathlib._local")),
    *(f"{home}.WindowsPath" for home in ("pathlib", "pathlib._local")),
)
_PLAIN_DICTS = (
    "lightning.fabric.utilities.data.AttributeDict",
    "lightning_fabric.utilities.data.AttributeDict",
    "pytorch_lightning.utilities.parsing.AttributeDict",
)


class _Skipped:
    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


def read_weights(path: Path) -> dict[str, Tensor]:
    """Every tensor in a checkpoint, or in a folder's model file. Nested keys are joined by dots."""
    file = path
    if path.is_dir():
        present = (path / name for name in _IN_A_FOLDER if (path / name).is_file())
        file = next(present, path / _IN_A_FOLDER[0])
    if not file.is_file():
        raise InputError(
            f"There is no file {file}. Give a .safetensors, .pt, .pth or .ckpt file for --weights."
        )
    try:
        return safetensors.torch.load_file(file)
    except SafetensorError as error:
        if file.suffix == ".safetensors":
            raise InputError(f"{file} is damaged ({error}). {_AGAIN}") from None
    tensors = dict(_tensors(read_torch_file(file)))
    if not tensors:
        raise InputError(f"{file} holds no named tensors. Save the model's state_dict() in it.")
    return tensors


def read_torch_file(file: Path) -> Any:
    """What `torch.save` wrote, if that is tensors and plain values."""
    stand_ins: list[Any] = [(_Skipped, name) for name in _SKIPPED]
    stand_ins += [(OrderedDict, name) for name in _PLAIN_DICTS]
    stand_ins += [(lambda *_: {}, "collections.defaultdict"), (lambda *_: [], "collections.deque")]
    if _is_torchscript(file):
        raise InputError(
            f"{file} is a TorchScript program, not weights alone, so it is not run. If you trust "
            f"it, write `def load(): return torch.jit.load({str(file)!r})` in a file model.py, "
            "and give --model model.py:load."
        )
    try:
        # An open file, since torch would choose a reader by the name's ending.
        with (
            memory_errors(),
            torch.serialization.safe_globals(stand_ins),
            file.open("rb") as opened,
        ):
            return torch.load(opened, map_location="cpu", weights_only=True)
    except (MemoryError, PermissionError):
        raise
    except Exception as error:  # A damaged file raises many unrelated kinds.
        if isinstance(error, pickle.UnpicklingError) and _starts_as_torch_saves(file):
            raise InputError(_needs_pickle(file)) from None
        raise InputError(
            f"{file} is damaged, or is no PyTorch checkpoint or safetensors file. {_AGAIN}"
        ) from error


def _needs_pickle(file: Path) -> str:
    return (
        f"{file} holds Python objects beside or around its weights. Loading such a pickle can run "
        "any code, so it is not read. If you trust the file, convert it once, where its classes "
        "can be imported:\n"
        f"  saved = torch.load({str(file)!r}, map_location='cpu', weights_only=False)\n"
        "  torch.save(saved.state_dict(), 'weights.pt')\n"
        "If `saved` is a dict, save its entry with the weights, such as saved['state_dict']."
    )


def _starts_as_torch_saves(file: Path) -> bool:
    with file.open("rb") as opened:
        return opened.read(2).startswith((b"PK", pickle.PROTO))


def _is_torchscript(file: Path) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return any(name.endswith("/constants.pkl") for name in archive.namelist())
    except zipfile.BadZipFile:
        return False


def _tensors(content: Any, prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Tensor]]:
    if isinstance(content, Mapping) and depth < _DEEPEST:
        for key, value in content.items():
            if isinstance(value, Tensor):
                yield f"{prefix}{key}", value
            else:
                yield from _tensors(value, f"{prefix}{key}.", depth + 1)
