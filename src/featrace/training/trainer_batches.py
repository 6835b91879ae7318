"""Carries samples' ids through the Hugging Face Trainer, which shows its callbacks no batches.

The collator adds the ids and labels to each batch under keys of their own. Hooks on the model take
them out again before `forward`, and pair them with its logits.
"""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from featrace.errors import InputError
from featrace.training.ids import ID_KEY, LABEL_KEYS
from featrace.training.order_parameters import logits_of

_IDS, _LABELS = "featrace_ids", "featrace_labels"


@dataclass(frozen=True)
class CollatorWithIds:
    """Text ids travel as their `positions`, since only tensors are split between GPUs."""

    collate: Callable[[list[Any]], Any]
    positions: Mapping[str, int]

    def __call__(self, items: list[Any]) -> dict[str, Any]:
        if not all(isinstance(item, Mapping) and ID_KEY in item for item in items):
            raise InputError(
                "TrackerCallback needs each sample's id: give the Trainer "
                "train_dataset=featrace.with_ids(dataset), where each sample is a dict."
            )
        batch = self.without_ids(items)
        key = next((key for key in LABEL_KEYS if key in batch), None)
        if key is None:
            raise InputError(f"The batches have the keys {list(batch)}. Call the labels `labels`.")
        ids = [self.positions.get(item[ID_KEY], item[ID_KEY]) for item in items]
        if any(isinstance(sample_id, str) for sample_id in ids):
            raise InputError("Give text ids through featrace.with_ids(dataset, ids).")
        # The labels go twice, since the Trainer keeps them from a model whose loss it computes.
        return batch | {_IDS: torch.tensor([int(i) for i in ids]), _LABELS: batch[key]}

    def without_ids(self, items: list[Any]) -> dict[str, Any]:
        """The batch that the Trainer would have made."""
        return dict(self.collate([{k: item[k] for k in item if k != ID_KEY} for item in items]))


class Catcher:
    """Keeps the ids, logits and labels of each forward pass of a training batch."""

    def __init__(self, model: nn.Module) -> None:
        # By thread, since DataParallel runs a copy of the model in one for each GPU.
        self._entered: dict[int, tuple[Tensor, Tensor]] = {}
        self._caught: list[tuple[Tensor, Tensor, Tensor]] = []
        self._hooks = [
            model.register_forward_pre_hook(self._before, with_kwargs=True),
            model.register_forward_hook(self._after),
        ]

    def take(self) -> tuple[Tensor, ...]:
        """The ids, logits and labels that were caught since the last call."""
        caught, self._caught = self._caught, []
        if not caught:
            raise InputError(
                "TrackerCallback saw no batch reach the model. A custom compute_loss must pass "
                "on all of its inputs, as in model(**inputs)."
            )
        device = caught[0][1].device
        columns = zip(*caught, strict=True)
        return tuple(torch.cat([part.to(device) for part in column]) for column in columns)

    def remove(self) -> None:
        for hook in self._hooks:
            hook.remove()

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def _before(self, model: nn.Module, arguments: Any, keywords: dict[str, Any]) -> Any:
        keywords = dict(keywords)
        if _IDS in keywords:
            self._entered[threading.get_ident()] = keywords.pop(_IDS), keywords.pop(_LABELS)
        return arguments, keywords

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def _after(self, model: nn.Module, arguments: Any, output: Any) -> None:
        if (entered := self._entered.pop(threading.get_ident(), None)) is None:
            return
        ids, labels = entered
        if isinstance(output, tuple) and output[0].ndim == 0:  # The loss comes first.
            output = output[1:]
        self._caught.append((ids, logits_of(output, len(ids)).detach(), labels))
