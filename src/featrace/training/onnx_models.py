"""An ONNX classifier as a torch module that can be measured, but not trained."""

import ast
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from featrace.errors import InputError

_TYPES = {
    "tensor(float)": torch.float32,
    "tensor(float16)": torch.float16,
    "tensor(double)": torch.float64,
    "tensor(uint8)": torch.uint8,
}
_RGB = 3
_IMAGE_AXES = 4
# These may follow a last sigmoid without changing its values.
_RESHAPES = ("Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Cast")


class OnnxNetwork(nn.Module):
    """Runs on the CPU. Takes (N, 3, H, W), whatever layout and batch size the file declares.

    `size` is the (height, width) that the file demands, if any, and `names` are the classes'
    names where it has them, as Ultralytics' exports do.
    """

    def __init__(self, file: Path) -> None:
        super().__init__()
        self.file = file.expanduser()
        self._session = _session(self.file)
        inputs = self._session.get_inputs()
        shape = [side if isinstance(side, int) and side > 0 else None for side in inputs[0].shape]
        images = len(shape) == _IMAGE_AXES and _RGB in (shape[1], shape[3])
        if len(inputs) != 1 or not images or inputs[0].type not in _TYPES:
            described = ", ".join(f"{item.name} {item.type} {item.shape}" for item in inputs)
            raise InputError(
                f"{file} takes {described}. Export a model with one input of RGB images: "
                "(batch, 3, height, width) or (batch, height, width, 3)."
            )
        self._input, self._type, self._batch = inputs[0].name, _TYPES[inputs[0].type], shape[0]
        self._channels_last = shape[1] != _RGB
        height, width = shape[1:3] if self._channels_last else shape[2:]
        self.size = (height, width) if height and width else None
        outputs = [item.name for item in self._session.get_outputs()]
        self._output = "logits" if "logits" in outputs else outputs[0]
        self.ends_in_sigmoid = _is_one_probability(self.file, self._output)
        self.names = _names(self._session.get_modelmeta().custom_metadata_map.get("names", ""))

    def forward(self, images: Tensor) -> Tensor:
        batch = images.detach().cpu()
        if self._type == torch.uint8:
            batch = (255 * batch).round().clamp(0, 255)
        if self._channels_last:
            batch = batch.permute(0, 2, 3, 1)
        parts = [self._run(part) for part in batch.to(self._type).split(self._batch or len(batch))]
        return torch.cat(parts).to(images.device)

    def extra_repr(self) -> str:
        return self.file.name

    def _run(self, images: Tensor) -> Tensor:
        # A fixed batch is filled up with repeats.
        filled = images[torch.arange(self._batch or len(images)) % len(images)]
        (scores,) = self._session.run([self._output], {self._input: filled.contiguous().numpy()})
        if scores.dtype.kind != "f":
            raise InputError(
                f"The output {self._output!r} of {self.file} is {scores.dtype}. Export the model "
                "with its scores for each class as the first output, or as one named `logits`."
            )
        return torch.from_numpy(scores.astype(np.float32)).reshape(len(filled), -1)[: len(images)]


def _session(file: Path) -> Any:
    if find_spec("onnxruntime") is None or find_spec("onnx") is None:
        raise InputError("ONNX models need an extra: pip install 'featrace[onnx]'.")
    if not file.is_file():
        raise InputError(f"There is no file {file}. A relative path starts at {Path.cwd()}.")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    try:
        return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # The runtime's errors share no base class.
        raise InputError(
            f"{file} cannot be loaded as an ONNX model ({error}). Export it again, and keep any "
            "file of weights that the export wrote beside it."
        ) from error


def _is_one_probability(file: Path, output: str) -> bool:
    import onnx

    graph = onnx.load(file, load_external_data=False).graph
    makers = {name: node for node in graph.node for name in node.output}
    node = makers.get(output)
    while node is not None and node.op_type in _RESHAPES:
        node = makers.get(node.input[0])
    (declared,) = (item for item in graph.output if item.name == output)
    single = all(axis.dim_value == 1 for axis in declared.type.tensor_type.shape.dim[1:])
    return single and node is not None and node.op_type == "Sigmoid"


def _names(text: str) -> list[str] | None:
    """From a list, or a dict by output, written as Python or JSON."""
    try:
        names = ast.literal_eval(text)
        if isinstance(names, dict):
            names = [names[key] for key in sorted(names, key=int)]
    except (ValueError, SyntaxError, TypeError):
        return None
    return [str(name) for name in names] if isinstance(names, list) else None
