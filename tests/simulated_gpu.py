"""A CUDA or MPS device that computes on the CPU, and refuses what the real one would.

A tensor is "there" if its storage is in a set. One torch mode handles moving and creating tensors, and one checks each
kernel's arguments. This finds mixed devices, float64 on MPS and the like. It says nothing of a GPU's speed or rounding.
"""

import weakref
from collections import Counter
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mismatch_audit.runtime import gpus

_THERE = weakref.WeakSet()  # of storages. It outlasts a simulation, since the product caches some tensors
_MEMORY = 8 * 2**30
_TAKE_CPU_INDICES = {"index", "index_put", "index_put_", "_index_put_impl_"}
_CROSS_DEVICES = {"copy_", "set_"}
_WRONG_WITH_CHANNELS_LAST_ON_MPS = {
    "native_batch_norm_backward",
    "max_pool2d_with_indices_backward",
    "avg_pool2d_backward",
    "_adaptive_avg_pool2d_backward",
    "convolution_backward",
}


class WrongDevice(Exception):
    """Not a RuntimeError, so that no fallback of the product's can hide it."""


class Gpu:
    def __init__(self, kind):
        self.kind, self.device = kind, torch.device(kind, 0)
        self.kernels = Counter()  # that ran there, by name
        self.refuse = lambda device: None  # called for every allocation, and may raise

    def holds(self, tensor):
        return _storage(tensor) in _THERE

    def adopt(self, tensor):
        if self.kind == "mps" and tensor.dtype == torch.float64:
            raise WrongDevice("MPS has no float64")
        _THERE.add(_storage(tensor))
        return tensor

    def copy_out(self, tensor):
        copy = tensor.clone()
        _THERE.discard(_storage(copy))
        return copy


def _storage(tensor):
    with torch._C.DisableTorchFunction():
        return tensor.untyped_storage()


def _tensors(*trees):
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, Tensor)]


class _Kernels(TorchDispatchMode):
    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        gpu, kwargs, name = self.gpu, kwargs or {}, kernel.overloadpacket.__name__
        inputs = _tensors(args, kwargs)
        if name in _CROSS_DEVICES or not any(map(gpu.holds, inputs)):
            return kernel(*args, **kwargs)
        if name in _TAKE_CPU_INDICES and gpu.holds(args[0]):
            inputs = _tensors(args[2:])
        if any(each.ndim and each.numel() and not gpu.holds(each) for each in inputs):
            raise WrongDevice(f"{name} got tensors on two devices")
        if kwargs.get("generator") is not None:
            raise WrongDevice(f"{name} got a generator on the CPU")
        if gpu.kind == "mps" and name in _WRONG_WITH_CHANNELS_LAST_ON_MPS and _is_channels_last(args[1]):
            raise WrongDevice(f"{name} got channels last on MPS")
        gpu.kernels[name] += 1
        outputs = kernel(*args, **kwargs)
        for output in _tensors(outputs):
            gpu.adopt(output)
        return outputs


def _is_channels_last(tensor):
    return tensor.is_contiguous(memory_format=torch.channels_last) and not tensor.is_contiguous()


class _Placement(TorchFunctionMode):
    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_function__(self, function, types, args=(), kwargs=None):
        gpu, kwargs = self.gpu, kwargs or {}
        is_there = bool(args) and isinstance(args[0], Tensor) and gpu.holds(args[0])
        if function is Tensor.to:
            return self._to(is_there, *args, **kwargs)
        if function is Tensor.pin_memory:
            return args[0]
        if function is not torch._C._nn._parse_to and kwargs.get("device") is not None:
            return self._create(function, args, kwargs)
        if not is_there:
            return function(*args, **kwargs)
        if function == Tensor.device.__get__:
            return gpu.device
        if function in (Tensor.numpy, Tensor.__array__):
            raise WrongDevice("NumPy cannot read a tensor on a GPU")
        if function is Tensor.cpu:
            return gpu.copy_out(args[0])
        if function is torch.nn.functional.one_hot:  # whose CPU kernel makes a tensor of its own
            return gpu.adopt(function(gpu.copy_out(args[0]), *args[1:], **kwargs))
        if function is Tensor.__deepcopy__:
            return gpu.adopt(function(*args, **kwargs))
        return function(*args, **kwargs)

    def _to(self, is_there, tensor, *args, copy=False, **kwargs):
        device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
        if args and isinstance(args[0], Tensor):
            goes_there = self.gpu.holds(args[0])
        else:
            goes_there = is_there if device is None else device.type != "cpu"
        if goes_there and not is_there:
            self.gpu.refuse(device)
        if is_there and not goes_there:
            tensor = self.gpu.copy_out(tensor)
        copy = copy or (goes_there and not is_there)
        moved = tensor.to(dtype or tensor.dtype, memory_format=layout or torch.preserve_format, copy=copy)
        return self.gpu.adopt(moved) if goes_there else moved

    def _create(self, function, args, kwargs):
        device = torch.device(kwargs["device"])
        if device.type == "cpu":
            return function(*args, **kwargs)
        if kwargs.get("generator") is not None:
            raise WrongDevice(f"{function.__name__} got a generator on the CPU")
        self.gpu.refuse(device)
        return self.gpu.adopt(function(*args, **kwargs | {"device": "cpu"}).clone())


@contextmanager
def simulated(kind, capability=(9, 0)):
    gpu, autocast, fork_rng = Gpu(kind), torch.autocast, torch.random.fork_rng
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gpus, "available_devices", lambda: [kind, "cpu"])
        patch.setattr(torch, "autocast", lambda _, **options: autocast("cpu", **options))
        patch.setattr(torch.random, "fork_rng", lambda *_, **__: fork_rng([], device_type="cpu"))
        patch.setattr(torch.cuda, "device", lambda _: nullcontext())
        patch.setattr(torch.cuda, "get_device_capability", lambda *_: capability)
        patch.setattr(torch.cuda, "get_device_properties", lambda *_: SimpleNamespace(total_memory=_MEMORY))
        patch.setattr(torch.mps, "recommended_max_memory", lambda: _MEMORY)
        for backend in (torch.cuda, torch.mps):
            patch.setattr(backend, "manual_seed", lambda _: None)
        gpus.best_device.cache_clear()
        try:
            with _Placement(gpu), _Kernels(gpu):
                yield gpu
        finally:
            gpus.best_device.cache_clear()
