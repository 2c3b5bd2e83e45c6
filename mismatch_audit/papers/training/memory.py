"""How many images one forward and backward pass can hold."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from mismatch_audit.runtime.devices import Compute, out_of_memory

# A process that outgrows RAM is killed, not told, so the limit is set beforehand. It is the same
# on every CPU because the size of a pass changes what BatchNorm sees.
CPU_ACTIVATION_BYTES = 2 * 2**30
SMALLEST_PASS = 3  # a batch cut evenly into passes of at most 3 never leaves BatchNorm a single image


def activation_budget(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory // 2
    if device.type == "mps":
        return torch.mps.recommended_max_memory() // 2
    return CPU_ACTIVATION_BYTES


def images_per_pass(model: nn.Module, batch: Callable[[Tensor], Sequence[Tensor]], compute: Compute) -> int:
    probe = copy.deepcopy(model).train()

    def kept_for_backward(images: int) -> int:
        sizes = {}

        def record(tensor: Tensor) -> Tensor:
            sizes[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            return tensor.detach()

        inputs = batch(torch.zeros(images, dtype=torch.long, device=compute.device))
        with torch.autograd.graph.saved_tensors_hooks(record, lambda x: x), compute.autocast():
            probe(*inputs)
        return sum(sizes.values())

    try:
        per_image = kept_for_backward(3) - kept_for_backward(2)  # the weights cancel
    except RuntimeError as error:
        if not out_of_memory(error):
            raise
        return SMALLEST_PASS
    return max(SMALLEST_PASS, activation_budget(compute.device) // max(1, per_image))
