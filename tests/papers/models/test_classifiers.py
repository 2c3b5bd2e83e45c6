import pytest
import torch

from mismatch_audit.papers.models.classifiers import CLASSIFIERS, build_classifier
from mismatch_audit.papers.models.classifiers.shake_shake import shake
from mismatch_audit.runtime.errors import AuditError

# Counted by arithmetic from the published definitions, for ten classes.
PARAMETERS = {
    "autoaug_shake_shake_112": 35_640_442,
    "autoaug_shake_shake_96": 26_192_922,
    "autoaug_shake_shake_32": 2_923_162,
    "autoaug_wide_resnet": 36_220_634,
    "wide_resnet_28_10_cutout": 36_479_194,
    "shake_shake_26_2x32d_ssi": 2_923_162,
    "resnext_29_8x64d": 34_426_698,
    "wide_resnet_16_8_cutout": 10_961_370,
    "resnext_29_4x64d": 17_562_442,
    "wide_resnet_28_10": 36_479_194,
    "wide_resnet_16_8": 10_961_370,
    "densenet121": 6_956_298,
    "resnext29": 9_128_778,
    "resnet_preact_bottleneck_164": 1_619_290,
    "resnet_basic_110": 1_730_714,
    "resnet_preact_basic_110": 1_730_522,
    "resnet_basic_56": 855_770,
    "resnet_basic_44": 661_338,
    "vgg_15_bn_64": 14_728_266,
    "resnet_basic_32": 466_906,
    "resnet_basic_38": 564_122,
    "resnet_basic_26": 369_690,
    "vgg19": 20_040_522,
    "shufflenetv2": 1_263_854,
    "alexnet": 58_322_314,
    "pnasneta": 130_646,
    "lenet": 62_006,
    "resnet18": 11_173_962,
    # Library networks of the same family as the testbed's; docs/gaps.md lists the departures.
    "preactres": 11_172_170,
    "mobilenetv2": 2_236_682,
    "googlenet": 5_490_986,
    "dpn92": 34_998_602,
    "efficientnet": 4_020_358,
}


@pytest.mark.parametrize("name", PARAMETERS)
def test_parameter_count_matches_the_definition(name):
    with torch.device("meta"):
        network = build_classifier(name, classes=10, channels=3, resolution=32)
    assert sum(p.numel() for p in network.parameters()) == PARAMETERS[name]


@pytest.mark.parametrize(
    "name",
    ["autoaug_wide_resnet", "autoaug_shake_shake_32", "resnet_basic_8", "pnasneta", "convnet_8"]
    + [name for name, entry in CLASSIFIERS.items() if entry.smallest != 16]
    + ["timm:test_vit", "timm:resnet10t"],
)
def test_grey_images_of_an_odd_size_give_one_logit_a_class(name):
    with torch.device("meta"):
        network = build_classifier(name, classes=3, channels=1, resolution=19)
        assert network(torch.zeros(2, 1, 19, 19)).shape == (2, 3)


def test_shake_draws_one_weight_forward_and_another_backward():
    torch.manual_seed(0)
    a = torch.ones(2000, 2, 1, 1, requires_grad=True)
    b = torch.zeros(2000, 2, 1, 1, requires_grad=True)
    mixed = shake(a, b)
    mixed.sum().backward()
    weights = torch.stack([mixed.detach()[:, 0, 0, 0], a.grad[:, 0, 0, 0]])
    assert torch.equal(mixed[:, 0], mixed[:, 1])
    assert torch.allclose(a.grad + b.grad, torch.ones_like(a))
    assert weights.var(dim=1).tolist() == pytest.approx([1 / 12, 1 / 12], abs=0.01)
    assert abs(torch.corrcoef(weights)[0, 1]) < 0.1


@pytest.mark.parametrize(("name", "hint"), [("resnet32", "resnet_basic_32|resnet18"), ("timm:x", "timm")])
def test_unknown_names_are_refused_with_a_hint(name, hint):
    with pytest.raises(AuditError, match=hint):
        build_classifier(name, 10, 3, 32)
