"""torchvision and timm networks, their ImageNet stems replaced by ones for small images.

Both libraries take seconds to import, so only the builder that needs one imports it.
"""

from torch import nn

from mismatch_audit.papers.models.classifiers.layers import conv, conv_bn_relu, kaiming, pooled_head
from mismatch_audit.runtime.errors import AuditError


def resnet18(classes: int, channels: int) -> nn.Module:
    network = _torchvision("resnet18", classes)
    network.conv1, network.maxpool = conv(channels, 64), nn.Identity()
    return network


def vgg(classes: int, channels: int, *, name: str) -> nn.Module:
    from torchvision.models import vgg as family

    # Only the convolutions: the whole model would allocate 120M weights that are thrown away.
    features = family.make_layers(family.cfgs[name], batch_norm=True)
    features[0] = nn.Conv2d(channels, 64, 3, padding=1)
    return kaiming(nn.Sequential(features, pooled_head(512, classes)))


def densenet121(classes: int, channels: int) -> nn.Module:
    network = _torchvision("densenet121", classes)
    network.set_submodule("features.conv0", conv(channels, 64))
    return _without(network, "features.norm0", "features.relu0", "features.pool0")


def googlenet(classes: int, channels: int) -> nn.Module:
    network = _torchvision("googlenet", classes, aux_logits=False, init_weights=False, dropout=0.0)
    network.conv1 = conv_bn_relu(channels, 192)
    return _without(network, "maxpool1", "conv2", "conv3", "maxpool2")


def mobilenet_v2(classes: int, channels: int) -> nn.Module:
    stages = [  # expansion, width, blocks, stride: the 24-wide stage keeps its size
        [1, 16, 1, 1],
        [6, 24, 2, 1],
        [6, 32, 3, 2],
        [6, 64, 4, 2],
        [6, 96, 3, 1],
        [6, 160, 3, 2],
        [6, 320, 1, 1],
    ]
    network = _torchvision("mobilenet_v2", classes, inverted_residual_setting=stages, dropout=0.0)
    network.set_submodule("features.0.0", conv(channels, 32))
    return network


def shufflenet_v2(classes: int, channels: int) -> nn.Module:
    network = _torchvision("shufflenet_v2_x1_0", classes)
    network.set_submodule("conv1.0", conv(channels, 24))
    return _without(network, "maxpool")


def efficientnet_b0(classes: int, channels: int) -> nn.Module:
    network = _torchvision("efficientnet_b0", classes)
    network.set_submodule("features.0.0", conv(channels, 32))
    return network


def preact_resnet18(classes: int, channels: int) -> nn.Module:
    network = from_timm("resnetv2_18", classes, channels)
    network.stem = conv(channels, 64)
    return network


def dpn92(classes: int, channels: int) -> nn.Module:
    network = from_timm("dpn92", classes, channels)
    network.set_submodule("features.conv1_1", conv_bn_relu(channels, 64))
    return _without(network, "features.conv1_pool")


def check_timm(name: str) -> None:
    import timm

    if not timm.is_model(name):
        raise AuditError(f"timm has no model {name!r}. timm.list_models() gives the names.")


def from_timm(name: str, classes: int, channels: int) -> nn.Module:
    """The architecture as timm defines it, with random weights."""
    import timm

    return timm.create_model(name, pretrained=False, num_classes=classes, in_chans=channels)


def timm_sides(network: nn.Module) -> tuple[int, int | None]:
    """The smallest and largest input side that a timm network accepts."""
    config = vars(network)["pretrained_cfg"]
    if config.get("fixed_input_size"):
        return config["input_size"][-1], config["input_size"][-1]
    return config.get("min_input_size", (32,))[-1], None


def _torchvision(name: str, classes: int, **options: object) -> nn.Module:
    from torchvision.models import get_model

    return get_model(name, num_classes=classes, **options)


def _without(network: nn.Module, *layers: str) -> nn.Module:
    for layer in layers:
        network.set_submodule(layer, nn.Identity(), strict=True)
    return network
