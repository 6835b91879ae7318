"""What is done for devices that the tests do not have is checked against stand-ins."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch import nn

from featrace.training.batches import predict
from featrace.training.devices import has_bfloat16, moved, seeded_mps
from featrace.training.loop import Recipe, fit

MPS, CUDA, CPU = map(torch.device, ("mps", "cuda", "cpu"))


def test_only_copies_to_cuda_do_not_block_and_mps_gets_no_doubles(monkeypatch):
    monkeypatch.setattr(
        torch.Tensor, "to", lambda self, _, **how: (self.dtype, how["non_blocking"])
    )
    doubles = torch.ones(2, dtype=torch.float64)
    assert moved(doubles, MPS) == (torch.float32, False)
    assert moved(doubles, CUDA) == (torch.float64, True)
    assert moved(doubles, CPU) == (torch.float64, False)


def test_mps_is_seeded_and_put_back(monkeypatch):
    calls = []
    monkeypatch.setattr(torch.mps, "get_rng_state", lambda: "before")
    monkeypatch.setattr(torch.mps, "manual_seed", calls.append)
    monkeypatch.setattr(torch.mps, "set_rng_state", calls.append)
    with seeded_mps(CPU, 1), seeded_mps(MPS, 2):
        calls.append("inside")
    assert calls == [2, "inside", "before"]


def test_emulated_bfloat16_does_not_count(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation
    )
    assert not has_bfloat16(CUDA)


class Greedy(nn.Linear):
    def forward(self, inputs):
        return torch.empty(2**60, dtype=torch.uint8)


def test_a_full_main_memory_is_a_memory_error():
    inputs, labels = np.ones((4, 2), np.float32), np.arange(4) % 2
    with pytest.raises(MemoryError):
        fit(Greedy(2, 2), inputs, labels, Recipe(epochs=1), seed=0)
    with pytest.raises(MemoryError):
        predict(Greedy(2, 2), inputs)
    with pytest.raises(RuntimeError, match="shapes"):
        predict(nn.Linear(3, 2), inputs)
