"""Shares an epoch between the processes of torch.distributed, without pickle."""

import json

import numpy as np
import safetensors.numpy
import torch
from torch import distributed

from featrace.arrays import Array
from featrace.training.tracker.batch_buffer import Rows


def in_group() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def is_first() -> bool:
    return not in_group() or distributed.get_rank() == 0


def gather(parts: list[Rows], counts: tuple[int, int]) -> tuple[list[Rows], tuple[int, int]]:
    """Every rank's rows, and the highest of their counts of steps and classes."""
    columns = pack(Rows.join(parts)) if parts else {}
    payload = safetensors.numpy.save(columns | {"counts": np.array(counts)})
    received = [safetensors.numpy.load(content) for content in _exchange(payload)]
    steps, n_classes = np.max([arrays.pop("counts") for arrays in received], axis=0).tolist()
    return [Rows(**unpack(arrays)) for arrays in received if arrays], (steps, n_classes)


def word_of_first(message: str) -> str:
    """Wait for every rank, and return the first one's message."""
    return str(json.loads(_exchange(json.dumps(message).encode())[0]))


def pack(columns: Rows | dict[str, Array]) -> dict[str, Array]:
    """Contiguous numeric arrays. Text ids become the bytes of a JSON list."""
    arrays = dict(vars(columns) if isinstance(columns, Rows) else columns)
    if arrays["id"].dtype == object:
        arrays["id"] = np.frombuffer(json.dumps(arrays["id"].tolist()).encode(), dtype=np.uint8)
    return {name: np.ascontiguousarray(array) for name, array in arrays.items()}


def unpack(arrays: dict[str, Array]) -> dict[str, Array]:
    if arrays["id"].dtype != np.uint8:
        return arrays
    return arrays | {"id": np.array(json.loads(arrays["id"].tobytes()), dtype=object)}


def _exchange(content: bytes) -> list[bytes]:
    # A group that was given no backend is not named "nccl", yet may serve the GPU alone.
    on_gpu = "cpu:" not in distributed.get_backend_config()
    device = torch.device("cuda", torch.cuda.current_device()) if on_gpu else torch.device("cpu")
    size = torch.tensor([len(content)], device=device)
    sizes = [torch.empty_like(size) for _ in range(distributed.get_world_size())]
    distributed.all_gather(sizes, size)
    lengths = [int(size) for size in sizes]
    padded = torch.frombuffer(bytearray(content.ljust(max(lengths))), dtype=torch.uint8).to(device)
    received = [torch.empty_like(padded) for _ in lengths]
    distributed.all_gather(received, padded)
    return [r[:length].cpu().numpy().tobytes() for r, length in zip(received, lengths, strict=True)]
