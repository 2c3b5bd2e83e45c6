"""Image classifiers by name. To add one, write its builder and give it a line in CLASSIFIERS."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial

import torch.nn.functional as F
from torch import Tensor, nn

from mismatch_audit.papers.models.classifiers import library, plain, resnets
from mismatch_audit.papers.models.classifiers.shake_shake import shake_shake
from mismatch_audit.runtime.errors import AuditError

TIMM = "timm:"


@dataclass(frozen=True)
class Architecture:
    """A builder of (classes, channels), and the image sides that its network accepts."""

    build: Callable[[int, int], nn.Module]
    smallest: int = 32
    largest: int | None = None


def _any_size(build: Callable[..., nn.Module], **options: int) -> Architecture:
    return Architecture(partial(build, **options), smallest=16)


_WRN_16_8 = _any_size(resnets.wide_resnet, depth=16, widen=8)
_WRN_28_10 = _any_size(resnets.wide_resnet, depth=28, widen=10)

CLASSIFIERS: dict[str, Architecture] = {
    **{f"autoaug_shake_shake_{w}": _any_size(shake_shake, width=w) for w in (112, 96, 32)},
    "autoaug_wide_resnet": _any_size(resnets.autoaugment_wide_resnet),
    "shake_shake_26_2x32d_ssi": _any_size(shake_shake, width=32),
    "wide_resnet_28_10": _WRN_28_10,
    "wide_resnet_28_10_cutout": _WRN_28_10,
    "wide_resnet_16_8": _WRN_16_8,
    "wide_resnet_16_8_cutout": _WRN_16_8,
    **{f"resnext_29_{c}x64d": _any_size(resnets.resnext29, cardinality=c) for c in (8, 4)},
    "resnext29": _any_size(resnets.resnext29, cardinality=2, stem_kernel=1),
    "resnet_preact_bottleneck_164": _any_size(resnets.preact_bottleneck, depth=164),
    "resnet_preact_basic_110": _any_size(resnets.preact_resnet, depth=110),
    **{
        f"resnet_basic_{depth}": _any_size(resnets.resnet, depth=depth)
        for depth in (110, 56, 44, 38, 32, 26, 8)
    },
    "resnet18": Architecture(library.resnet18, smallest=16),
    "preactres": Architecture(library.preact_resnet18, smallest=16),
    "googlenet": Architecture(library.googlenet),
    "densenet121": Architecture(library.densenet121),
    "dpn92": Architecture(library.dpn92),
    "mobilenetv2": Architecture(library.mobilenet_v2),
    "shufflenetv2": Architecture(library.shufflenet_v2),
    "efficientnet": Architecture(library.efficientnet_b0),
    "vgg_15_bn_64": Architecture(partial(library.vgg, name="D")),
    "vgg19": Architecture(partial(library.vgg, name="E")),
    "pnasneta": _any_size(plain.pnasnet_a),
    "alexnet": Architecture(plain.alexnet, smallest=227, largest=227),
    "lenet": Architecture(plain.lenet, smallest=32, largest=32),
    **{f"convnet_{w}": _any_size(plain.convnet, width=w) for w in (8, 16, 32)},
    "linear": Architecture(plain.linear, smallest=8, largest=8),
}


class Resize(nn.Module):
    def __init__(self, side: int, *, shrinking: bool) -> None:
        super().__init__()
        self.side, self.shrinking = side, shrinking

    def forward(self, x: Tensor) -> Tensor:
        return F.interpolate(x, self.side, mode="bilinear", antialias=self.shrinking)


def check_classifier(name: str, others: Iterable[str] = ()) -> None:
    """Refuse an unknown name, without building anything. `others` may be suggested too."""
    if name.startswith(TIMM):
        library.check_timm(name.removeprefix(TIMM))
    elif name not in CLASSIFIERS:
        nearest = ", ".join(get_close_matches(name, [*CLASSIFIERS, *others], n=3, cutoff=0))
        raise AuditError(f"Unknown model {name!r}. The nearest are {nearest}; or give timm:NAME.")


def build_classifier(name: str, classes: int, channels: int, resolution: int) -> nn.Module:
    """A randomly initialised network from normalised float NCHW images to logits.

    Where the architecture cannot take `resolution`, the network begins with a resize to the
    nearest side that it can.
    """
    check_classifier(name)
    if name.startswith(TIMM):
        network = library.from_timm(name.removeprefix(TIMM), classes, channels)
        smallest, largest = library.timm_sides(network)
    else:
        architecture = CLASSIFIERS[name]
        network = architecture.build(classes, channels)
        smallest, largest = architecture.smallest, architecture.largest
    side = max(smallest, min(resolution, largest or resolution))
    if side == resolution:
        return network
    return nn.Sequential(Resize(side, shrinking=side < resolution), network)
