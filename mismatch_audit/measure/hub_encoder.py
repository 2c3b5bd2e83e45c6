"""A vision encoder of the transformers library, as one vector an image. No remote code runs and no pickle is opened."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import nn

from mismatch_audit.measure.weights import downloading
from mismatch_audit.runtime.errors import AuditError, first_line, import_extra, reading

_REMEDY = "Connect to huggingface.co, or pass --weights with a folder of its JSON files and model.safetensors"
Channels = tuple[float, ...]


@contextmanager
def _loading(source: str | Path) -> Iterator[Any]:
    """The library, without its report of a checkpoint's unused weights: we check the missing ones ourselves."""
    transformers = import_extra("transformers", "hf")
    level = transformers.logging.get_verbosity()
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    try:
        with (
            downloading(source if isinstance(source, Path) else None),
            reading(f"the model {source}", _REMEDY),
        ):
            yield transformers
    finally:
        transformers.logging.set_verbosity(level)


def load_model(source: str | Path) -> Any:
    with _loading(source) as transformers:
        model, loading = transformers.AutoModel.from_pretrained(
            source,
            use_safetensors=True,
            trust_remote_code=False,
            dtype=torch.float32,
            output_loading_info=True,
        )
    if "pixel_values" not in inspect.signature(model.forward).parameters:
        raise AuditError(
            f"{source} is a {type(model).__name__}, which takes no images. Name a vision encoder."
        )
    missing = sorted(loading["missing_keys"])
    if needed := [key for key in missing if not key.startswith("pooler.")]:
        raise AuditError(f"The weights of {source} lack {needed[0]}, which a {type(model).__name__} needs.")
    if missing:  # a classifier's checkpoint has no pooler, and the library would make up a random one
        model.pooler = None
    if hasattr(model, "get_image_features") and hasattr(model, "text_model"):
        model.text_model = None
    if hasattr(model.config, "mask_ratio"):  # a masked autoencoder would hide random patches
        model.config.mask_ratio = 0.0
    return model.eval()


def preprocessing_of(source: str | Path) -> tuple[int, Channels, Channels, bool]:
    """The side, mean and deviation that the model's image processor applies, and whether it gives BGR.

    Processors declare these in many ways, so they are read from what it makes of three plain images.
    """
    with _loading(source) as transformers:
        processor = transformers.AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
        plain = [Image.new("RGB", (256, 256), colour) for colour in ("black", "white", "red")]
        made = processor(images=plain, return_tensors="pt")["pixel_values"]
    if made.ndim != 4 or made.shape[1] != 3:
        raise AuditError(
            f"{source} does not take plain images. In Python, give a function that calls it as the extractor."
        )
    black, white, red = made[:, :, made.shape[2] // 2, made.shape[3] // 2].double()
    reversed_channels = bool(red[0] == black[0])
    if reversed_channels:
        black, white = black.flip(0), white.flip(0)
    mean, std = (each.round(decimals=6).tolist() for each in (-black / (white - black), 1 / (white - black)))
    return min(made.shape[2:]), tuple(mean), tuple(std), reversed_channels


class ImageEncoder(nn.Module):
    """The image embedding of a model of images and text. Of another: its pooled output, its class token, or a mean."""

    def __init__(self, model: Any, reversed_channels: bool = False) -> None:
        super().__init__()
        self.model, self.reversed_channels = model, reversed_channels
        self.method = "get_image_features" if hasattr(model, "get_image_features") else "forward"
        self.has_class_token = any("cls_token" in name for name, _ in model.named_parameters())
        takes = inspect.signature(getattr(model, self.method)).parameters
        self.options = {name: True for name in ["interpolate_pos_encoding"] if name in takes}

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x.flip(1) if self.reversed_channels else x
        output = getattr(self.model, self.method)(pixel_values=x, **self.options)
        if not torch.is_tensor(output):
            pooled = getattr(output, "pooler_output", None)
            output = output.last_hidden_state if pooled is None else pooled
        if output.ndim == 3:  # tokens
            return output[:, 0] if self.has_class_token else output.mean(dim=1)
        return output.mean(dim=(2, 3)) if output.ndim == 4 else output


@torch.no_grad()
def check_runs(network: ImageEncoder, side: int, name: str) -> None:
    try:
        network(torch.zeros(1, 3, side, side))
    except Exception as error:  # models raise every kind of exception on an input that they do not expect
        raise AuditError(
            f"{name} gives no features of an image of {side} px: {first_line(error)}.\n"
            "Try another --resolution; or in Python, give a function that calls it as the extractor."
        ) from error
