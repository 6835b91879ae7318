"""A network that came trained, and is only measured."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from featrace.arrays import Array
from featrace.data.dataset import Images
from featrace.data.wording import listed
from featrace.errors import InputError
from featrace.training.batches import predict
from featrace.training.class_names import outputs_by_name
from featrace.training.whole_images import predict_whole, resizes_itself


class _Chosen(nn.Module):
    def __init__(self, model: nn.Module, outputs: Sequence[int]) -> None:
        super().__init__()
        self.model, self.outputs = model, list(outputs)

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.model(images)
        return logits[:, self.outputs]


class GivenNetwork:
    """`module` with one output for each class. `in_order`: nothing but their order matched them.

    A model with its own preprocessing gets whole images, as it does in its user's code. Edits are
    made on squashed ones, so what an edit changes there is added to the whole image's logits.
    """

    def __init__(
        self,
        module: nn.Module,
        outputs: Sequence[int] | None,
        images: Images,
        classes: Sequence[str],
    ) -> None:
        width = predict(module, images.small[:2]).shape[1]
        outputs = outputs_by_name(module, classes, width) if outputs is None else outputs
        self.in_order = outputs is None
        self.module = _with_outputs(module, outputs, width, classes)
        self._images = images
        self._takes_whole = resizes_itself(module) and images.resized
        self._views: dict[int, tuple[Array, Array]] = {}

    def logits(self, rows: Array, inputs: Array | None = None) -> Array:
        if not self._takes_whole and inputs is None:
            return predict(self.module, self._images.small, rows)
        if inputs is None:
            return self._both_views(rows)[0]
        edited = predict(self.module, inputs)
        if not self._takes_whole:
            return edited
        whole, squashed = self._both_views(rows)
        return np.asarray(whole + edited - squashed)

    def training_logits(self, rows: Array) -> Array:
        return self.logits(rows)

    def _both_views(self, rows: Array) -> tuple[Array, Array]:
        if len(new := np.setdiff1d(rows, list(self._views))):
            whole = predict_whole(self.module, self._images.reader.read, new)
            squashed = predict(self.module, self._images.small, new)
            self._views.update(zip(new.tolist(), zip(whole, squashed, strict=True), strict=True))
        views = np.array([self._views[row] for row in rows.tolist()])
        return views[:, 0], views[:, 1]


def _with_outputs(
    module: nn.Module, outputs: Sequence[int] | None, width: int, classes: Sequence[str]
) -> nn.Module:
    if outputs is None and width == len(classes):
        return module
    valid = {index for index in outputs or () if 0 <= index < width}
    if outputs is None or not len(valid) == len(outputs) == len(classes):
        raise InputError(
            f"The model has {width} outputs, and the images have {len(classes)} classes. With "
            f"--outputs, give a different output from 0 to {width - 1} for each class, in the "
            f"order {listed(classes, 12)}."
        )
    return _Chosen(module, outputs)
