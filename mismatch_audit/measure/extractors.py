"""The networks that turn images into features. To add one, add a builder to EXTRACTORS."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import nn

from mismatch_audit.data.download import Remote, fetch
from mismatch_audit.measure import hub_encoder, inception, resnet
from mismatch_audit.measure.folding import fold_batch_norms
from mismatch_audit.measure.resize import BICUBIC, CLEAN_FID, PILLOW_UINT8, TENSORFLOW, Resizing
from mismatch_audit.measure.weights import downloading, read_weights, state_hash
from mismatch_audit.runtime.errors import AuditError, check_choice, check_range, first_line, reading
from mismatch_audit.runtime.files import file_hash

INCEPTION_WEIGHTS = Remote(
    "https://github.com/toshas/torch-fidelity/releases/download/v0.2.0/weights-inception-2015-12-05-6726825d.pth",
    "sha256:6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2",
)
_NO_TIMM_WEIGHTS = "Connect to huggingface.co, or pass --weights FILE for this model"
_DINOV2_SIDE, _DINOV2_PATCH = 224, 14


@dataclass(frozen=True)
class Extractor:
    network: nn.Module  # normalised NCHW to (N, d)
    side: int
    weights_hash: str | None
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)  # of pixels in 0..1
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    resizing: Resizing = BICUBIC
    class_weights: torch.Tensor | None = None  # features to the logits of the classic Inception score
    official: bool = True  # False if the weights are the user's own
    distance: str | None = None  # the name of its Fréchet distance, if that is not FD-NAME
    published: str | None = None  # the published figures that this distance compares with


def _inception(weights: Path | None, resolution: int | None) -> Extractor:
    if resolution not in (None, inception.SIDE):
        raise AuditError(
            "FID's Inception always runs at 299 pixels. Leave out --resolution, or use --extractor resnet18."
        )
    with downloading(weights):
        file = weights or fetch(INCEPTION_WEIGHTS, "inception")
    state = read_weights(file)
    with reading(file, "Give the weights of torch-fidelity's Inception"):
        network = inception.FastInception(state)
    digest = file_hash(file)
    half = (128 / 255,) * 3
    official = INCEPTION_WEIGHTS.checksum.endswith(digest)
    return Extractor(
        network,
        inception.SIDE,
        digest,
        mean=half,
        std=half,
        resizing=TENSORFLOW,
        class_weights=state["fc.weight"],
        official=official,
        distance="FID",
        published="FID from torch-fidelity, ADM and EDM" if official else None,
    )


def _inception_clean(weights: Path | None, resolution: int | None) -> Extractor:
    plain = _inception(weights, resolution)
    published = "FID from clean-fid, in its mode 'clean'" if plain.official else None
    return replace(plain, resizing=CLEAN_FID, distance="clean-FID", published=published)


def _resnet18(weights: Path | None, resolution: int | None) -> Extractor:
    if weights is not None:  # timm says what is wrong with a file
        return _timm(resnet.NAME, weights, resolution)
    import huggingface_hub

    with downloading(None), reading(f"the weights of timm's {resnet.NAME}", _NO_TIMM_WEIGHTS):
        state = read_weights(
            Path(huggingface_hub.hf_hub_download(f"timm/{resnet.NAME}", "model.safetensors"))
        )
    network = resnet.ResNet18(state)
    digest = state_hash({name: state[name] for name in network.weight_names})
    return Extractor(network, resolution or resnet.SIDE, digest)


def _timm(name: str, weights: Path | None, resolution: int | None) -> Extractor:
    import timm

    if not timm.is_model(name):
        raise AuditError(f"timm has no model '{name}'. See timm.list_models(pretrained=True).")
    with downloading(weights), reading(f"the weights of timm's {name}", _NO_TIMM_WEIGHTS):
        options: dict[str, Any] = {"num_classes": 0, "pretrained": weights is None}
        if resolution and getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
            options["img_size"] = resolution
        network = timm.create_model(name, **options).eval()
        if weights is not None:
            missing, extra = network.load_state_dict(read_weights(weights), strict=False)
            heads = network.pretrained_cfg.get("classifier") or ()  # one name, or several
            extra = [key for key in extra if not key.startswith(heads)]
            if missing or extra:
                cause = f"it lacks {missing[0]}" if missing else f"it also has {extra[0]}"
                raise AuditError(f"{weights} does not hold the weights of {name}: {cause}.")
    config = network.pretrained_cfg
    side = resolution or config["input_size"][-1]
    digest = state_hash(network.state_dict())
    try:
        network = fold_batch_norms(network, torch.linspace(-2, 2, 3 * side * side).reshape(1, 3, side, side))
    except (RuntimeError, AssertionError) as error:
        raise AuditError(f"{name} cannot run at --resolution {side}: {first_line(error)}.") from error
    return Extractor(network, side, digest, config["mean"], config["std"], official=weights is None)


def _from_transformers(name: str, weights: Path | None, resolution: int | None) -> Extractor:
    source = _hub_source(name, weights)
    model = hub_encoder.load_model(source)
    side, mean, std, reversed_channels = hub_encoder.preprocessing_of(source)
    side, digest = resolution or side, state_hash(model.state_dict())
    network = hub_encoder.ImageEncoder(model, reversed_channels).eval()
    hub_encoder.check_runs(network, side, name)
    return Extractor(network, side, digest, mean, std, official=isinstance(source, str))


def _hub_source(name: str, weights: Path | None) -> str | Path:
    """The folder that the user gave, or else the name on the hub."""
    if weights is not None:
        return weights.parent if weights.is_file() else weights
    return Path(name).expanduser() if Path(name).expanduser().is_dir() else name


def _dinov2(name: str, weights: Path | None, resolution: int | None) -> Extractor:
    side, source = resolution or _DINOV2_SIDE, _hub_source(name, weights)
    if side % _DINOV2_PATCH:
        raise AuditError(f"dinov2 needs a --resolution that is a multiple of 14, such as 224, not {side}.")
    model = hub_encoder.load_model(source)
    if model.config.model_type != "dinov2":
        raise AuditError(f"{source} holds a {type(model).__name__}, not DINOv2. Use --extractor hf:{source}.")
    network = hub_encoder.ImageEncoder(model).eval()
    return Extractor(network, side, state_hash(model.state_dict()), official=not weights)


def _dinov2_small(weights: Path | None, resolution: int | None) -> Extractor:
    found = _dinov2("facebook/dinov2-small", weights, resolution)
    return replace(found, distance="FD-dinov2-ViT-S" if found.official else None)


def _dinov2_large(weights: Path | None, resolution: int | None) -> Extractor:
    """The recipe of Stein et al. (2023): ViT-L/14's class token, of the whole image as uint8 at 224 px."""
    found = replace(_dinov2("facebook/dinov2-large", weights, resolution), resizing=PILLOW_UINT8)
    if found.official and found.side == _DINOV2_SIDE:
        return replace(found, distance="FD-DINOv2", published="FD-DINOv2 from dgm-eval and EDM2")
    return found


def _pixels(weights: Path | None, resolution: int | None) -> Extractor:
    if weights is not None:
        raise AuditError("The pixels extractor has no weights. Leave out --weights.")
    check_range("--resolution for pixels", resolution, 1, 32)
    return Extractor(nn.Flatten(), resolution or 8, None, (0, 0, 0), (1, 1, 1))


EXTRACTORS: dict[str, Callable[[Path | None, int | None], Extractor]] = {
    "inception": _inception,
    "inception-clean": _inception_clean,
    "resnet18": _resnet18,
    "dinov2": _dinov2_small,
    "dinov2-large": _dinov2_large,
    "pixels": _pixels,
}
# Those named LIBRARY:NAME.
LIBRARIES: dict[str, Callable[[str, Path | None, int | None], Extractor]] = {
    "timm": _timm,
    "hf": _from_transformers,
}
CHOICES = [*EXTRACTORS, *(f"{library}:NAME" for library in LIBRARIES)]


def is_of_a_library(name: str) -> bool:
    library, _, model = name.partition(":")
    return library in LIBRARIES and bool(model)


def check_extractor(name: str, weights: Path | None, resolution: int | None) -> None:
    if name not in EXTRACTORS and not is_of_a_library(name):
        check_choice("--extractor", name, CHOICES)
    check_range("--resolution", resolution, 1, 1024)
    if weights is not None and not weights.exists():
        raise AuditError(f"--weights {weights} does not exist.")


def build_extractor(name: str, weights: Path | None = None, resolution: int | None = None) -> Extractor:
    check_extractor(name, weights, resolution)
    library, _, model = name.partition(":")
    builder = EXTRACTORS.get(name) or partial(LIBRARIES[library], model)
    with torch.random.fork_rng(devices=[]):  # initialising a network must not move the caller's generator
        return builder(weights, resolution)
