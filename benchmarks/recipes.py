"""The extractors that follow a published recipe, each beside that recipe. It downloads 2.5 GB of weights."""

from typing import Any

import numpy as np
import torch
import transformers
from cleanfid.resize import build_resizer
from PIL import Image

from benchmarks.shifts import random_pool
from benchmarks.timing import empty_cache
from mismatch_audit import extract_features
from mismatch_audit.measure.resize import CLEAN_FID

IMAGES = 4
HUB_MODELS = {  # and how the library itself gives their features
    "google/siglip-base-patch16-224": lambda model, x: model.vision_model(x).pooler_output,
    "google/vit-base-patch16-224": lambda model, x: model(x).last_hidden_state[:, 0],
    "microsoft/resnet-50": lambda model, x: model(x).pooler_output.flatten(1),
}


def mosaic(images: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """A large image with the detail of real ones."""
    return np.vstack([np.hstack(row) for row in np.split(images[: rows * columns], rows)])


def error(images: list[np.ndarray], extractor: str, expected: torch.Tensor, device: str) -> dict[str, float]:
    with empty_cache():
        options = {"precision": "fp32", "batch_size": len(images), "device": device}
        difference = extract_features(images, extractor=extractor, **options) - expected.numpy()
    return {
        "largest_difference": float(np.abs(difference).max()),
        "relative_error": float(np.linalg.norm(difference) / expected.norm()),
    }


def dinov2_large(images: list[np.ndarray], device: str) -> dict[str, float]:
    resized = np.array([Image.fromarray(image).resize((224, 224), Image.BICUBIC) for image in images])
    x = (torch.tensor(resized) / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor(
        [0.229, 0.224, 0.225]
    )
    tokens = transformers.Dinov2Model.from_pretrained("facebook/dinov2-large")(x.permute(0, 3, 1, 2))
    return error(images, "dinov2-large", tokens.last_hidden_state[:, 0], device)


def clean_resize(images: list[np.ndarray]) -> float:
    """The largest difference from the clean-fid package, in grey levels of 255."""
    theirs = np.array([build_resizer("clean")(image) for image in images])
    ours = torch.cat(
        [CLEAN_FID.on_device(torch.tensor(CLEAN_FID.on_thread(x, 299))[None], 299) for x in images]
    )
    return float(np.abs(ours.permute(0, 2, 3, 1).numpy() - theirs).max())


def hub_model(name: str, image: np.ndarray, device: str) -> dict[str, float]:
    """On an image of the model's size, so that its processor need not resize or crop."""
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    x = processor([image], do_resize=False, return_tensors="pt")["pixel_values"]
    return error(
        [image], f"hf:{name}", HUB_MODELS[name](transformers.AutoModel.from_pretrained(name), x), device
    )


@torch.no_grad()
def measure(dataset: str, device: str) -> dict[str, Any]:
    pool = random_pool(dataset, 0, 3000)[0]
    images = [*pool[:IMAGES], mosaic(pool, 5, 20), mosaic(pool, 50, 60)]
    return {
        "sizes": [image.shape[:2] for image in images],
        "clean_resize": clean_resize(images),
        "dinov2_large": dinov2_large(images, device),
        **{name: hub_model(name, mosaic(pool, 7, 7)[:224, :224], device) for name in HUB_MODELS},
    }
