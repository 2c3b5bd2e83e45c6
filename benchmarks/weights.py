"""Seeded random weights for FID's Inception: enough to check and time it without the real ones."""

from pathlib import Path
from unittest import mock

import torch
from torch import nn
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3


def save_random_inception(file: Path) -> Path:
    """Every BatchNorm value is perturbed, so that a wrong fold shows, and the features are of order 1."""
    with (
        torch.random.fork_rng(devices=[]),
        mock.patch("torch.load"),
        mock.patch.object(FeatureExtractorInceptionV3, "load_state_dict"),
    ):
        torch.manual_seed(0)
        network = FeatureExtractorInceptionV3("inception", ["2048"], feature_extractor_weights_path="unread")
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)
            elif isinstance(layer, nn.BatchNorm2d):
                for scale in (layer.weight, layer.running_var):
                    nn.init.uniform_(scale, 0.8, 1.2)
                for shift in (layer.bias, layer.running_mean):
                    nn.init.normal_(shift, std=0.1)
    torch.save(network.state_dict(), file)
    return file
