"""Fold the BatchNorm layers of any network into the convolutions before them."""

import copy

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


@torch.no_grad()
def fold_batch_norms(network: nn.Module, example: torch.Tensor) -> nn.Module:
    """A folded copy, or the network itself if folding changes its output.

    Pairs are found by watching one forward pass, which cannot see whether anything else reads a convolution's output.
    """
    outputs: list[tuple[str, torch.Tensor]] = []
    pairs: dict[str, str] = {}
    names = {module: name for name, module in network.named_modules()}

    def watch(module: nn.Module, inputs: tuple[torch.Tensor, ...], output: torch.Tensor) -> None:
        if isinstance(module, nn.Conv2d):
            outputs.append((names[module], output))
        else:
            pairs.update({name: names[module] for name, tensor in outputs if tensor is inputs[0]})

    hooks = [m.register_forward_hook(watch) for m in names if isinstance(m, nn.Conv2d | nn.BatchNorm2d)]
    expected = network(example)
    for hook in hooks:
        hook.remove()
    if not pairs:
        return network

    folded = copy.deepcopy(network)
    for conv_name, norm_name in pairs.items():
        conv, norm = network.get_submodule(conv_name), network.get_submodule(norm_name)
        folded.set_submodule(conv_name, fuse_conv_bn_eval(conv, norm))  # type: ignore[type-var, arg-type]
        # timm's norms hold their activation, which must stay.
        folded.set_submodule(norm_name, getattr(norm, "act", nn.Identity()))
    return folded if (folded(example) - expected).norm() <= 1e-4 * expected.norm() else network
