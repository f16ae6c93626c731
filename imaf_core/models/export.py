"""A torch network as plain arrays and as an ONNX graph, with its large tensors in half precision."""

from __future__ import annotations

import io
import warnings

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from ..networks import ChangeNetwork


class _Probability(nn.Module):
    def __init__(self, network: ChangeNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        return self.network(before, after).sigmoid()


def stored_weights(network: ChangeNetwork) -> dict[str, np.ndarray]:
    return {
        name: _compact(tensor.cpu().contiguous().numpy()) for name, tensor in network.state_dict().items()
    }


def export_graph(network: ChangeNetwork, bands: int) -> bytes:
    size = max(network.size_multiple, 32)
    dates = (torch.zeros(1, bands, size, size), torch.ones(1, bands, size, size))
    image = {0: "batch", 2: "rows", 3: "columns"}
    file = io.BytesIO()
    # The tracing exporter takes a fraction of a second, and the newer one many. It warns of its age.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            _Probability(network).eval(),
            dates,
            file,  # type: ignore[arg-type]
            input_names=["before", "after"],
            output_names=["probability"],
            dynamic_axes={
                "before": image,
                "after": image,
                "probability": {0: "batch", 1: "rows", 2: "columns"},
            },
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(file.getvalue())
    for tensor in model.graph.initializer:
        name, array = tensor.name, _compact(numpy_helper.to_array(tensor))
        if array.dtype == np.float16:
            tensor.CopyFrom(numpy_helper.from_array(array, f"{name}.half"))
            model.graph.node.insert(
                0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            )
    return model.SerializeToString()


def _compact(array: np.ndarray) -> np.ndarray:
    """Biases and batch statistics keep their precision: they are few, and a variance can be tiny."""
    fits = array.dtype == np.float32 and array.ndim > 1 and np.abs(array).max() < np.finfo(np.float16).max
    return array.astype(np.float16) if fits else array
