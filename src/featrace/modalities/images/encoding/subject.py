"""Where an image's subject is, from a transformer's own attention, and passes that see one part."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import get_ident
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_LAST_LAYERS = 3
# The most attended patches stand for the subject, and the least attended for the rest.
_SURELY_SUBJECT, _SURELY_NOT = 0.12, 0.5
_TINY = 1e-6


class ClassAttention(TorchFunctionMode):
    """Records where the class token looks, without giving up the fused attention kernel."""

    def __init__(self) -> None:
        super().__init__()
        self._layers: list[tuple[Tensor, Tensor]] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is nn.functional.scaled_dot_product_attention:
            query, key = args[:2]
            self._layers = [*self._layers, (query[:, :, :1], key)][-_LAST_LAYERS:]
        return func(*args, **kwargs or {})

    def mean(self) -> Tensor:
        """(N, tokens), over the last layers and their heads."""
        weights = [
            (query.float() @ key.float().mT / key.shape[-1] ** 0.5).softmax(dim=-1)
            for query, key in self._layers
        ]
        return torch.cat(weights, dim=1).mean(dim=(1, 2))


def subject_masks(patches: Tensor, attention: Tensor) -> Tensor:
    """(N, patches) from 0 to 1: how much each patch is like the attended ones, in its own image."""
    unit = nn.functional.normalize(patches, dim=2)
    ranks = attention.argsort(dim=1, descending=True).argsort(dim=1) / attention.shape[1]
    subject, rest = (
        (chosen[..., None] * unit).sum(dim=1) / chosen.sum(dim=1, keepdim=True).clamp(min=1)
        for chosen in (ranks < _SURELY_SUBJECT, ranks >= _SURELY_NOT)
    )
    direction = (subject - rest)[..., None]
    along = ((unit - rest[:, None]) @ direction)[..., 0]
    return (along / direction.square().sum(dim=1).clamp(min=_TINY)).clamp(0, 1)


@contextmanager
def seeing_only(embeddings: nn.Module, kept: Tensor) -> Iterator[None]:
    """Drops patches before the first layer. `kept` (N, patches) keeps as many of each image."""
    thread = get_ident()

    def drop(_module: nn.Module, _inputs: Any, tokens: Tensor) -> Tensor:
        # The threads of a Dask worker share the model, and so its hooks.
        if get_ident() != thread:
            return tokens
        n_prefix = tokens.shape[1] - kept.shape[1]
        patches = tokens[:, n_prefix:][kept].unflatten(0, (len(kept), -1))
        return torch.cat([tokens[:, :n_prefix], patches], dim=1)

    with embeddings.register_forward_hook(drop):
        yield
