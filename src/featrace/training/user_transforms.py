"""Users' own functions on images, called safely and with seeded draws."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Generator, Tensor, nn

from featrace.arrays import Array
from featrace.errors import InputError
from featrace.training.augmentations import Transform
from featrace.training.batches import as_float
from featrace.training.own_generators import own_generators
from featrace.training.pixel_range import warn_if_normalised
from featrace.training.undisturbed import fixed_draws


def takes_generator(function: Callable[..., Any]) -> bool:
    try:
        signature = inspect.signature(
            function.forward if isinstance(function, nn.Module) else function
        )
    except (TypeError, ValueError):
        return False
    second = list(signature.parameters.values())[1:2]
    return any(
        p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
        and (p.default is p.empty or p.name == "generator")
        for p in second
    )


def _next_seed(generator: Generator) -> int:
    return int(torch.randint(2**31, (), generator=generator))


def call_user(
    function: Callable[..., Any], images: Tensor, generator: Generator, who: str
) -> Tensor:
    """`function` of a whole batch, on the CPU. Its generators are seeded and put back."""
    images = images.cpu()
    try:
        with fixed_draws(_next_seed(generator), own_generators(function)):
            result = function(images, generator) if takes_generator(function) else function(images)
        return torch.as_tensor(result).detach().cpu()
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(
            f"{who} failed ({type(error).__name__}: {error}). It is called with a float tensor "
            "(N, 3, H, W) in 0..1, and must return a tensor or an array."
        ) from error


def _as_array(image: Tensor) -> Array:
    """uint8 (H, W, C), or (H, W) if it has one channel."""
    return (255 * image).round().clamp(0, 255).byte().permute(1, 2, 0).squeeze(2).cpu().numpy()


def _from_array(result: Any, like: Tensor) -> Tensor:
    if isinstance(result, Image.Image):
        result = result.convert("L" if len(like) == 1 else "RGB")
    return torch.from_numpy(np.atleast_3d(np.array(result))).permute(2, 0, 1)


def _on_a_batch(function: Callable[..., Any], image: Tensor) -> Any:
    return function(image[None].clone())


def _on_a_tensor(function: Callable[..., Any], image: Tensor) -> Any:
    return function(image.clone())


def _on_pillow(function: Callable[..., Any], image: Tensor) -> Any:
    return function(Image.fromarray(_as_array(image)))


def _by_keyword(function: Callable[..., Any], image: Tensor) -> Any:
    """As Albumentations is called."""
    return _from_array(function(image=np.ascontiguousarray(_as_array(image)))["image"], image)


def _on_an_array(function: Callable[..., Any], image: Tensor) -> Any:
    return _from_array(function(np.ascontiguousarray(_as_array(image))), image)


# What a user's transform may expect, in the order tried.
_FORMS = (_on_a_batch, _on_a_tensor, _on_pillow, _by_keyword, _on_an_array)
_IN_BYTES = _FORMS[2:]


def per_sample(name: str, function: Any, size: int | None = None) -> Transform:
    """Any transform, applied to one image at a time: many draw only once for a whole batch.

    With `size`, it is tried at once on a CPU image of that size. It then gets CPU images only,
    since a function that passed may well fail on a GPU's.
    """
    function = function() if isinstance(function, type) else function
    wants_generator = takes_generator(function)
    forms, own = list(_FORMS), own_generators(function)

    def one(image: Tensor, generator: Generator) -> Tensor:
        def call(*given: Any, **named: Any) -> Any:
            return function(*given, *([generator] if wants_generator else []), **named)

        problems = []
        for form in forms:
            try:
                result = form(call, image)
                if isinstance(result, Image.Image):
                    result = _from_array(result, image)
                changed = as_float(torch.as_tensor(result).detach())
                changed = changed.squeeze(0) if changed.ndim > image.ndim else changed
                if changed.shape != image.shape:
                    raise ValueError(f"it returned the shape {tuple(changed.shape)}")
            except Exception as error:
                problems.append(f"{type(error).__name__}: {error}")
            else:
                if form in _IN_BYTES and len(forms) > 1:
                    warn_if_normalised(image, f"the augmentation {name!r}")
                forms[:] = [form]
                return changed.to(image)
        raise InputError(
            f"The augmentation {name!r} failed ({problems[0]}). It must take one image, as a float "
            f"tensor in 0..1, a PIL image or an array, and keep its shape, {tuple(image.shape)}."
        )

    def transform(images: Tensor, generator: Generator) -> Tensor:
        given = images if size is None else images.cpu()
        with fixed_draws(_next_seed(generator), own):
            return torch.stack([one(image, generator) for image in given]).to(images.device)

    if size is not None:
        trial = torch.Generator().manual_seed(0)
        transform(torch.rand(1, 3, size, size, generator=trial), trial)
    return transform
