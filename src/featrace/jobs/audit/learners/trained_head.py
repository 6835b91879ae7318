"""Matches a trained model's outputs to the folder's classes."""

from collections.abc import Sequence

from torch import Tensor, nn

from featrace.arrays import Pixels
from featrace.data.wording import listed
from featrace.errors import InputError
from featrace.training.batches import predict


class _Chosen(nn.Module):
    def __init__(self, model: nn.Module, outputs: Sequence[int]) -> None:
        super().__init__()
        self.model, self.outputs = model, list(outputs)

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.model(images)
        return logits[:, self.outputs]


def with_outputs(
    model: nn.Module, outputs: Sequence[int] | None, pixels: Pixels, classes: Sequence[str]
) -> nn.Module:
    """`model` with one output for each class, in the classes' order."""
    width = predict(model, pixels[:2]).shape[1]
    if outputs is None and width == len(classes):
        return model
    valid = {index for index in outputs or () if 0 <= index < width}
    if outputs is None or not len(valid) == len(outputs) == len(classes):
        raise InputError(
            f"The model has {width} outputs, and the images have {len(classes)} classes. With "
            f"--outputs, give a different output from 0 to {width - 1} for each class, in the "
            f"order {listed(classes, 12)}."
        )
    return _Chosen(model, outputs)
