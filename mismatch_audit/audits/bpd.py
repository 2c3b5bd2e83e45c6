"""What a mismatch does to likelihoods: Figure 2b and 2c of the SVHN paper, for any dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mismatch_audit.audits.result import Result, provenance, thumbnail
from mismatch_audit.audits.variants import Study, checkpoint_folder, model_names, study_of, train_all
from mismatch_audit.data.decode import encode_png
from mismatch_audit.data.load import load_dataset
from mismatch_audit.models.vdm import VDMConfig
from mismatch_audit.runtime.devices import resolve_compute
from mismatch_audit.runtime.errors import AuditError, check_choice, check_range
from mismatch_audit.runtime.executors import Cluster
from mismatch_audit.runtime.progress import say
from mismatch_audit.stats.paired import paired_interval
from mismatch_audit.training import ranks
from mismatch_audit.training.density import Density, DensityJob, density_task, train_density
from mismatch_audit.training.density_presets import DENSITY_MODELS, SCORED_PAIRS, DensityPreset
from mismatch_audit.training.loop import Run, check_folder

PNG = "png"
LARGEST_SIDE = 64  # without --resolution


@dataclass(frozen=True)
class _Scored:
    """One variant's training rows, and its (2, N) rows of train and test images to pair."""

    variant: str
    train: np.ndarray
    pairs: np.ndarray


def audit_bpd(
    dataset: Any = None,
    *,
    train: Any = None,
    test: Any = None,
    data_dir: str | Path | None = None,
    groups: str | Path | None = None,
    skip_unreadable: bool = False,
    model: str | Sequence[str] = "vdm",
    preset: str = "quick",
    no_remix: bool = False,
    learn_schedule: bool = False,
    importance_samples: int | None = None,
    epochs: float | None = None,
    size: int | None = None,
    resolution: int | None = None,
    alpha: float = 0.01,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
    compile: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
    output: str | Path | None = None,
) -> Result:
    """Train density models on a dataset and on its remix, and compare train and test bits per dimension.

    `output` is where checkpoints go; without it they go to the cache. See docs/likelihood.md.
    """
    names = model_names(model)
    presets = _presets(names, preset, learn_schedule, importance_samples)
    recipes = {name: p.recipe.overridden(epochs=epochs, batch_size=batch_size) for name, p in presets.items()}
    check_range("--size", size, 1)
    check_range("--alpha", alpha, 1e-6, 0.5)
    check_range("--seed", seed, 0, 2**32 - 1)
    cluster, compute = Cluster(scheduler, workers, device), resolve_compute(device, precision)
    faster = "--no-remix, or a smaller --resolution" if preset == "quick" else "--preset quick"
    run = Run(compute, seed, checkpoint_folder(output), compile, faster)

    with ranks.joined(compute.device):
        processes = ranks.world_size()
        if cluster.remote and processes > 1:
            raise AuditError("Under torchrun, leave out --scheduler and --workers.")
        loaded = load_dataset(
            dataset, train=train, test=test, data_dir=data_dir, groups=groups, skip_unreadable=skip_unreadable
        )
        study = study_of(loaded, remix=not no_remix, seed=seed, resolution=resolution, largest=LARGEST_SIDE)
        variants = _scored(study, size or SCORED_PAIRS[preset], seed)
        arrays = {v.variant: (study.images[v.train], study.images[v.pairs]) for v in variants}
        jobs = {
            (name, variant): DensityJob(
                label=f"{name} {variant}",
                config=presets[name].config,
                recipe=recipes[name],
                train=images,
                pairs=pairs,
                points=presets[name].points,
                run=run,
                importance_samples=importance_samples,
            )
            for name in presets
            for variant, (images, pairs) in arrays.items()
        }
        for job in jobs.values() if output is not None else ():
            check_folder(density_task(job), job.recipe, run)
        if jobs:
            say(f"Preset {preset} on {compute}: {study}; trainings: {len(jobs)}.")
        densities = dict(zip(jobs, train_all(train_density, [*jobs.values()], cluster, faster), strict=True))

    results, per_image = [], {f"{v.variant}_rows": v.pairs for v in variants}
    for name in names:
        for v in variants:
            density = _png_baseline(arrays[v.variant][1]) if name == PNG else densities[name, v.variant]
            pair_groups = (None, None) if study.groups is None else tuple(study.groups[v.pairs])
            results.append({"model": name, "variant": v.variant, **_entry(density, pair_groups, alpha)})
            per_image[f"{v.variant}_{name}"] = density.bpd[-1]
    options = {
        "model": names,
        "preset": preset,
        "no_remix": no_remix,
        "learn_schedule": learn_schedule,
        "importance_samples": importance_samples,
        "epochs": epochs,
        "batch_size": batch_size,
        "size": size,
        "resolution": resolution,
        "groups": groups,
        "alpha": alpha,
        "seed": seed,
        "compile": compile,
    }
    return Result(
        "bpd",
        provenance(options, compute, data={loaded.name: study.data_hash}, processes=processes),
        results,
        {**study.summary, "grouped": study.groups is not None},
        {"per_image_bpd": per_image},
    )


def _presets(
    names: list[str], preset: str, learn_schedule: bool, importance_samples: int | None
) -> dict[str, DensityPreset]:
    check_choice("--preset", preset, SCORED_PAIRS)
    check_range("--importance-samples", importance_samples, 1, 100_000)
    for name in names:
        check_choice("--model", name, [*DENSITY_MODELS, PNG])
    presets = {name: DENSITY_MODELS[name][preset] for name in names if name != PNG}
    diffusions = [name for name, p in presets.items() if isinstance(p.config, VDMConfig)]
    if importance_samples and len(diffusions) == len(presets):
        raise AuditError("--importance-samples applies to the VAEs. Add --model vae or --model vae-resnet.")
    if learn_schedule and not diffusions:
        raise AuditError("--learn-schedule applies to the diffusion model. Add --model vdm.")
    return {
        name: replace(p, config=replace(p.config, learn_schedule=learn_schedule))
        if isinstance(p.config, VDMConfig)
        else p
        for name, p in presets.items()
    }


def _scored(study: Study, size: int, seed: int) -> list[_Scored]:
    return [
        _Scored(v.name, v.train, np.stack(v.scored(min(size, len(v.train), len(v.test)), seed)))
        for v in study.variants
    ]


def _png_baseline(pairs: np.ndarray) -> Density:
    bpd = np.array([[8 * len(encode_png(image)) / image.size for image in side] for side in pairs])
    return Density(images_seen=[0], bpd=[bpd], importance_weighted=None, samples=pairs[0, :0])


def _entry(density: Density, groups: tuple[Any, ...], alpha: float) -> dict[str, Any]:
    def figures(bpd: np.ndarray) -> dict[str, Any]:
        train, test = bpd.astype(np.float64)
        return {
            "train_bpd": train.mean(),
            "test_bpd": test.mean(),
            "gap": (test - train).mean(),
            "gap_ci": paired_interval(test - train, groups[0], groups[1], alpha),
        }

    final, weighted = figures(density.bpd[-1]), density.importance_weighted
    return {
        **final,
        "flipped": final["gap_ci"] and final["gap_ci"][1] < 0,
        "size": density.bpd[-1].shape[1],
        "importance_weighted": None if weighted is None else figures(weighted),
        "curve": [
            {"images_seen": seen, **figures(bpd)}
            for seen, bpd in zip(density.images_seen, density.bpd, strict=True)
        ],
        "samples": [thumbnail(image) for image in density.samples],
    }
