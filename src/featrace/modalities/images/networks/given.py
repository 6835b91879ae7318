"""A network that came trained, and is only measured."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from featrace.arrays import Array
from featrace.data.wording import listed
from featrace.errors import InputError
from featrace.modalities.images.images import Images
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


class Outputs:
    """What `module` gives for a dataset's images. Each unedited image is run once.

    A model with its own preprocessing gets whole images, as it does in its user's code. Edits are
    made on squashed ones, so what an edit changes there is added to the whole image's outputs.
    """

    def __init__(self, module: nn.Module, images: Images) -> None:
        self.module, self._images = module, images
        self._takes_whole = resizes_itself(module) and images.resized
        self._known: dict[bool, dict[int, Array]] = {False: {}, True: {}}

    def logits(self, rows: Array, inputs: Array | None = None) -> Array:
        if inputs is None:
            return self._unedited(rows, self._takes_whole)
        edited = predict(self.module, inputs)
        if not self._takes_whole:
            return edited
        return np.asarray(self._unedited(rows, True) + edited - self._unedited(rows, False))

    def training_logits(self, rows: Array) -> Array:
        return self.logits(rows)

    def _unedited(self, rows: Array, whole: bool) -> Array:
        known = self._known[whole]
        if len(new := np.setdiff1d(rows, list(known))):
            if whole:
                outputs = predict_whole(self.module, self._images.reader.read, new)
            else:
                outputs = predict(self.module, self._images.small, new)
            known.update(zip(new.tolist(), outputs, strict=True))
        return np.array([known[row] for row in rows.tolist()])


class GivenNetwork(Outputs):
    """`module` with one output for each class: those in `outputs`, or else all in their order."""

    def __init__(
        self,
        module: nn.Module,
        outputs: Sequence[int] | None,
        images: Images,
        classes: Sequence[str],
    ) -> None:
        width = predict(module, images.small[:2]).shape[1]
        self.outputs = outputs_by_name(module, classes, width) if outputs is None else outputs
        super().__init__(_with_outputs(module, self.outputs, width, classes), images)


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
