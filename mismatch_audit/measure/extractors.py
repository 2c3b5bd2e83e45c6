"""The networks that turn images into features. To add one, add a builder to EXTRACTORS."""

import hashlib
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

from mismatch_audit.data.download import Remote, fetch
from mismatch_audit.measure import inception
from mismatch_audit.measure.folding import fold_batch_norms
from mismatch_audit.measure.resize import Kernel, bicubic, tensorflow_bilinear
from mismatch_audit.runtime.errors import (
    AuditError,
    WeightsUnavailable,
    check_choice,
    check_range,
    first_line,
    import_extra,
    reading,
)
from mismatch_audit.runtime.files import file_hash
from mismatch_audit.runtime.progress import stage

INCEPTION_WEIGHTS = Remote(
    "https://github.com/toshas/torch-fidelity/releases/download/v0.2.0/weights-inception-2015-12-05-6726825d.pth",
    "sha256:6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2",
)
_DINOV2 = "facebook/dinov2-small"


@dataclass(frozen=True)
class Extractor:
    network: nn.Module  # normalised NCHW to (N, d)
    side: int
    weights_hash: str | None
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)  # of pixels in 0..1
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    kernel: Kernel = bicubic
    class_weights: torch.Tensor | None = None  # features to the logits of the classic Inception score
    official: bool = True  # False if the weights are the user's own


@contextmanager
def _downloading(own_weights: Path | None) -> Iterator[None]:
    """Tell a failed download from a bad file of the user's. The hub's line for each retry is left out."""
    hub = logging.getLogger("huggingface_hub.utils._http")
    level = hub.level
    hub.setLevel(logging.ERROR)
    try:
        with stage("Loading the network's weights"):
            yield
    except AuditError as error:
        if own_weights is not None:
            raise
        raise WeightsUnavailable(str(error)) from error
    finally:
        hub.setLevel(level)


def _inception(weights: Path | None, resolution: int | None) -> Extractor:
    if resolution not in (None, inception.SIDE):
        raise AuditError(
            "FID's Inception always runs at 299 pixels. Leave out --resolution, or use --extractor resnet18."
        )
    with _downloading(weights):
        file = weights or fetch(INCEPTION_WEIGHTS, "inception")
    state = _read_weights(file)
    with reading(file, "Give the weights of torch-fidelity's Inception"):
        network = inception.FastInception(state)
    digest = file_hash(file)
    half = (128 / 255,) * 3
    official = INCEPTION_WEIGHTS.checksum.endswith(digest)
    return Extractor(
        network, inception.SIDE, digest, half, half, tensorflow_bilinear, state["fc.weight"], official
    )


def _timm(name: str, weights: Path | None, resolution: int | None) -> Extractor:
    import timm

    if not timm.is_model(name):
        raise AuditError(f"timm has no model '{name}'. See timm.list_models(pretrained=True).")
    remedy = "Connect to huggingface.co, or pass --weights FILE for this model"
    with _downloading(weights), reading(f"the weights of timm's {name}", remedy):
        options: dict[str, Any] = {"num_classes": 0, "pretrained": weights is None}
        if resolution and getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
            options["img_size"] = resolution
        network = timm.create_model(name, **options).eval()
        if weights is not None:
            missing, extra = network.load_state_dict(_read_weights(weights), strict=False)
            heads = network.pretrained_cfg.get("classifier") or ()  # one name, or several
            extra = [key for key in extra if not key.startswith(heads)]
            if missing or extra:
                cause = f"it lacks {missing[0]}" if missing else f"it also has {extra[0]}"
                raise AuditError(f"{weights} does not hold the weights of {name}: {cause}.")
    config = network.pretrained_cfg
    side = resolution or config["input_size"][-1]
    digest = _state_hash(network.state_dict())
    try:
        network = fold_batch_norms(network, torch.linspace(-2, 2, 3 * side * side).reshape(1, 3, side, side))
    except (RuntimeError, AssertionError) as error:
        raise AuditError(f"{name} cannot run at --resolution {side}: {first_line(error)}.") from error
    return Extractor(network, side, digest, config["mean"], config["std"], official=weights is None)


class _ClassToken(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.model(x).pooler_output


def _dinov2(weights: Path | None, resolution: int | None) -> Extractor:
    if (resolution or 224) % 14:
        raise AuditError(
            f"dinov2 needs a --resolution that is a multiple of 14, such as 224, not {resolution}."
        )
    transformers = import_extra("transformers", "hf")
    transformers.logging.disable_progress_bar()
    remedy = (
        "Connect to huggingface.co, or pass --weights with a folder of its config.json and model.safetensors"
    )
    with _downloading(weights), reading(weights or f"the weights of {_DINOV2}", remedy):
        source = weights.parent if weights and weights.is_file() else weights
        model, loading = transformers.Dinov2Model.from_pretrained(
            source or _DINOV2, use_safetensors=True, output_loading_info=True
        )
        if loading["missing_keys"]:
            raise ValueError("they are not DINOv2's")
    return Extractor(
        _ClassToken(model).eval(), resolution or 224, _state_hash(model.state_dict()), official=not weights
    )


def _pixels(weights: Path | None, resolution: int | None) -> Extractor:
    if weights is not None:
        raise AuditError("The pixels extractor has no weights. Leave out --weights.")
    check_range("--resolution for pixels", resolution, 1, 32)
    return Extractor(nn.Flatten(), resolution or 8, None, (0, 0, 0), (1, 1, 1))


EXTRACTORS: dict[str, Callable[[Path | None, int | None], Extractor]] = {
    "inception": _inception,
    "resnet18": partial(_timm, "resnet18.a1_in1k"),
    "dinov2": _dinov2,
    "pixels": _pixels,
}


def check_extractor(name: str, weights: Path | None, resolution: int | None) -> None:
    if not name.startswith("timm:"):
        check_choice("--extractor", name, [*EXTRACTORS, "timm:NAME"])
    check_range("--resolution", resolution, 1, 1024)
    if weights is not None and not weights.exists():
        raise AuditError(f"--weights {weights} does not exist.")


def build_extractor(name: str, weights: Path | None = None, resolution: int | None = None) -> Extractor:
    check_extractor(name, weights, resolution)
    builder = EXTRACTORS.get(name) or partial(_timm, name.removeprefix("timm:"))
    with torch.random.fork_rng(devices=[]):  # initialising a network must not move the caller's generator
        return builder(weights, resolution)


def _read_weights(file: Path) -> dict[str, torch.Tensor]:
    with reading(file, "Give a state dict of plain tensors, as .pth or .safetensors"):
        if file.suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(file)
        return dict(torch.load(file, map_location="cpu", weights_only=True))


def _state_hash(state: Mapping[str, torch.Tensor]) -> str:
    digest = hashlib.sha256()
    for name, tensor in state.items():
        digest.update(name.encode() + tensor.float().numpy().tobytes())
    return digest.hexdigest()
