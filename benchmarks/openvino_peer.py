"""Our Inception's layers, built as a graph of OpenVINO's own operations.

Install it with `pip install --no-deps openvino`, which leaves out its telemetry package. The graph is built by hand
because the model converter is the part that reports usage.
"""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import nn

from mismatch_audit.measure import inception
from mismatch_audit.measure.fused import FusedConv

PRECISIONS = {"fp32": "f32", "bf16": "bf16"}


def why_absent() -> str | None:
    if find_spec("openvino_telemetry"):
        return "not run beside its telemetry package: pip uninstall openvino-telemetry"
    return None if find_spec("openvino") else "not installed: pip install --no-deps openvino"


def compiled(
    network: inception.FastInception, precision: str, batch: int
) -> Callable[[np.ndarray], np.ndarray]:
    """From a batch of normalised NHWC float32 images of 299 px to their features, on torch's number of threads."""
    import openvino
    from openvino import opset13 as ops

    def traced(layer: nn.Module, x: Any) -> Any:
        match layer:
            case nn.Sequential():
                for step in layer:
                    x = traced(step, x)
                return x
            case inception.Branches():
                return ops.concat([traced(branch, x) for branch in layer], 1)
            case FusedConv(conv=conv):
                kernel, bias = conv.weight.detach().numpy(), conv.bias.detach().view(1, -1, 1, 1).numpy()
                x = ops.add(ops.convolution(x, kernel, conv.stride, conv.padding, conv.padding, (1, 1)), bias)
                return ops.relu(x) if layer.relu else x
            case nn.MaxPool2d(stride=stride, padding=padding):
                return ops.max_pool(x, [stride] * 2, [1, 1], [padding] * 2, [padding] * 2, [3, 3]).output(0)
            case nn.AvgPool2d():
                return ops.avg_pool(x, [1, 1], [1, 1], [1, 1], [3, 3], exclude_pad=True)
            case nn.ReLU():
                return ops.relu(x)
        raise TypeError(f"no OpenVINO operation for {layer}")

    images = ops.parameter([batch, inception.SIDE, inception.SIDE, 3], np.float32)
    features = ops.reduce_mean(traced(network.layers, ops.transpose(images, [0, 3, 1, 2])), [2, 3])
    settings = {
        "INFERENCE_PRECISION_HINT": PRECISIONS[precision],
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
    }
    model = openvino.Core().compile_model(openvino.Model([features], [images]), "CPU", settings)
    return lambda x: model(x)[0]
