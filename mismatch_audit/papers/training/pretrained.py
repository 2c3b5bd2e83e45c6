"""Load a DDPM of the diffusers library, and score images with it. No remote code runs and no pickle is opened."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mismatch_audit.data.images.pixels import Pixels
from mismatch_audit.papers.models.ddpm import DDPMBound, Diffusion
from mismatch_audit.papers.training.checkpoints import remembered
from mismatch_audit.papers.training.density import Density, score_pairs, untrained
from mismatch_audit.papers.training.identity import digest
from mismatch_audit.papers.training.loop import Run
from mismatch_audit.runtime.errors import AuditError, import_extra, reading
from mismatch_audit.runtime.progress import say

PREFIX = "diffusers:"
DRAWS = {"quick": 1, "standard": 10, "paper": 100}  # steps scored of each image
_REMEDY = "Give a DDPM pipeline with safetensors weights: its name on huggingface.co, or its folder"
_SCHEDULERS = ("DDPMScheduler", "DDIMScheduler")


@dataclass(frozen=True)
class Pretrained:
    name: str
    unet: Any
    diffusion: Diffusion


def is_pretrained(name: str) -> bool:
    return name.startswith(PREFIX) or (Path(name).expanduser() / "model_index.json").is_file()


def load_pretrained(name: str) -> Pretrained:
    diffusers = import_extra("diffusers", "diffusers")
    diffusers.logging.set_verbosity(diffusers.logging.CRITICAL)  # it would log the errors that we report
    warnings.filterwarnings("ignore", "The `local_dir_use_symlinks`")  # which diffusers passes, and not we
    source = name.removeprefix(PREFIX)
    source = str(Path(source).expanduser()) if source.startswith("~") else source
    with reading(f"the model {source}", _REMEDY):
        index = diffusers.DiffusionPipeline.load_config(source)
        _check_pipeline(source, index)
        try:
            scheduler, folder = diffusers.DDPMScheduler.load_config(source, subfolder="scheduler"), "unet"
        except OSError:  # early pipelines keep all their files in one folder
            scheduler, folder = diffusers.DDPMScheduler.load_config(source), None
        with torch.random.fork_rng(devices=[]):
            unet, loading = diffusers.UNet2DModel.from_pretrained(
                source,
                subfolder=folder,
                use_safetensors=True,
                low_cpu_mem_usage=False,
                output_loading_info=True,
            )
        if loading["missing_keys"]:
            raise ValueError(f"its weights lack {sorted(loading['missing_keys'])[0]}")
        scheduler = diffusers.DDPMScheduler.from_config(scheduler)
    config = scheduler.config
    if unet.class_embedding is not None:
        raise AuditError(f"{source} is conditioned on a class. Score it yourself, and pass --scores FILE.")
    if unet.config.out_channels != unet.config.in_channels or not config.variance_type.startswith("fixed"):
        raise AuditError(f"{source} learns its variances. Score it yourself, and pass --scores FILE.")
    if not scheduler.betas[-1] < 1:
        raise AuditError(
            f"{source} has zero terminal SNR (rescale_betas_zero_snr): its last step holds no signal, which this "
            "bound divides by.\nScore it yourself, and pass --scores FILE."
        )
    clip = config.clip_sample_range if config.clip_sample else None
    diffusion = Diffusion(scheduler.betas, "large" in config.variance_type, config.prediction_type, clip)
    return Pretrained(name, unet.eval(), diffusion)


def _check_pipeline(source: str, index: dict[str, Any]) -> None:
    kind = index.get("_class_name")
    if index.keys() & {"vae", "vqvae", "movq", "autoencoder"}:
        raise AuditError(
            f"{source} is a latent model ({kind}): its bound is on latents, and says nothing of bits per pixel.\n"
            "Audit its samples with `audit samples`."
        )
    unet, scheduler = (index.get(part, [None])[-1] for part in ("unet", "scheduler"))  # of [library, class]
    if unet != "UNet2DModel" or scheduler not in _SCHEDULERS:
        raise AuditError(f"{source} is a {kind}, and not a DDPM of one UNet2DModel.\n{_REMEDY}.")


def check_fit(model: Pretrained, pixels: Pixels) -> None:
    side, channels = model.unet.config.sample_size, model.unet.config.in_channels
    height, width = (side, side) if isinstance(side, int) else side
    if pixels.shape[:2] != [height, width]:
        raise AuditError(f"{model.name} takes images of {width} x {height}. Pass --resolution {width}.")
    if channels not in (3, pixels.channels):
        raise AuditError(f"{model.name} takes {channels} channels, and these images have {pixels.channels}.")


def score_pretrained(model: Pretrained, pixels: Pixels, rows: np.ndarray, draws: int, run: Run) -> Density:
    """In fp32: half precision rounds a pixel by as much as the first steps' noise."""
    run = replace(run, compute=replace(run.compute, precision="fp32"))
    pairs = pixels.stacked(rows)
    pairs = pairs.repeat(model.unet.config.in_channels // pixels.channels, axis=-1)
    unet = model.unet.to(run.compute.device)
    bound = DDPMBound(lambda x, steps: unet(x, steps).sample, model.diffusion)
    say(f"Scoring {rows.size:,} images with {model.name} on {run.compute}.")
    shape = (draws, pairs.shape[4], *pairs.shape[2:4])
    weights = digest(*(each.cpu().numpy() for each in (model.diffusion.betas, *unet.state_dict().values())))
    settings = {key: value for key, value in unet.config.items() if not key.startswith("_")}
    key = (weights, settings, replace(model.diffusion, betas=torch.empty(0)), pairs, draws, run.seed)
    bpd = remembered(lambda: score_pairs(bound, pairs, shape, run, model.name), "ddpm", *key)
    if not np.isfinite(np.asarray(bpd)).all():
        raise AuditError(
            f"The bound of {model.name} is not finite. Check its weights and its scheduler's betas."
        )
    return untrained(bpd)
