"""What a mismatch does to likelihoods: Figure 2b and 2c of the SVHN paper, for any dataset."""

from dataclasses import replace

import numpy as np

from mismatch_audit.audits.options import BpdOptions
from mismatch_audit.audits.result import Result, provenance, thumbnail
from mismatch_audit.audits.results import training
from mismatch_audit.audits.results.common import Provenance
from mismatch_audit.audits.results.training import BpdEntry, Gap, VariantSummary
from mismatch_audit.audits.variants import Variants, model_names, open_pair, run_of, train_all, variants_of
from mismatch_audit.data.decode import encode_png
from mismatch_audit.models.vdm import VDMConfig
from mismatch_audit.runtime.errors import AuditError, check_choice
from mismatch_audit.runtime.executors import Cluster
from mismatch_audit.runtime.options import takes
from mismatch_audit.runtime.progress import say
from mismatch_audit.stats.paired import paired_interval
from mismatch_audit.training import ranks
from mismatch_audit.training.density import Density, DensityJob, density_task, train_density
from mismatch_audit.training.density_presets import DENSITY_MODELS, SCORED_PAIRS, DensityPreset
from mismatch_audit.training.loop import Run, check_folder

PNG = "png"
LARGEST_SIDE = 64  # without --resolution
Scored = dict[str, np.ndarray]  # by variant: (2, N) rows, of train and of test images to pair
Key = tuple[str, str]  # model and variant


@takes(BpdOptions)
def audit_bpd(options: BpdOptions) -> Result[BpdEntry, VariantSummary]:
    """Train density models on a dataset and on its remix, and compare train and test bits per dimension.

    `output` is where checkpoints go; without it they go to the cache. See docs/likelihood.md.
    """
    names = model_names(options.model)
    presets = _presets(names, options)
    cluster = Cluster(options.scheduler, options.workers, options.device)
    run = run_of(options, "--no-remix, or a smaller --resolution")
    with ranks.joined(run.compute.device):
        processes = ranks.world_size()
        if cluster.remote and processes > 1:
            raise AuditError("Under torchrun, leave out --scheduler and --workers.")
        variants = variants_of(open_pair(options), options, LARGEST_SIDE)
        scored = _scored(variants, options)
        densities = _train(_jobs(presets, variants, scored, run, options), variants, cluster, options)
    if PNG in names:
        densities |= {
            (PNG, variant): _png_baseline(variants.images(rows)) for variant, rows in scored.items()
        }

    groups = variants.pair.dataset.groups
    entries, per_image = [], {f"{variant}_rows": rows for variant, rows in scored.items()}
    for name in names:
        for variant in variants.each:
            density, rows = densities[name, variant.name], scored[variant.name]
            entries.append(
                _entry(
                    variants.keys(name, variant),
                    density,
                    None if groups is None else groups[rows],
                    options.alpha,
                )
            )
            per_image[f"{variant.name}_{name}"] = density.bpd[-1]
    made: Provenance = {
        **provenance(options, run.compute, model=names),
        "data": variants.data_hashes,
        "processes": processes,
    }
    return Result("bpd", made, entries, variants.summary(), {"per_image_bpd": per_image})


def _presets(names: list[str], options: BpdOptions) -> dict[str, DensityPreset]:
    """Of the models that are trained, under the user's options."""
    presets = {}
    for name in names:
        check_choice("--model", name, [*DENSITY_MODELS, PNG])
        if name != PNG:
            preset = DENSITY_MODELS[name][options.preset]
            recipe = preset.recipe.overridden(epochs=options.epochs, batch_size=options.batch_size)
            presets[name] = replace(preset, recipe=recipe)
            if isinstance(preset.config, VDMConfig):
                config = replace(preset.config, learn_schedule=options.learn_schedule)
                presets[name] = replace(presets[name], config=config)
    diffusions = sum(isinstance(preset.config, VDMConfig) for preset in presets.values())
    if options.importance_samples and diffusions == len(presets):
        raise AuditError("--importance-samples applies to the VAEs. Add --model vae or --model vae-resnet.")
    if options.learn_schedule and not diffusions:
        raise AuditError("--learn-schedule applies to the diffusion model. Add --model vdm.")
    return presets


def _scored(variants: Variants, options: BpdOptions) -> Scored:
    size = options.size or SCORED_PAIRS[options.preset]
    return {
        v.name: np.stack(v.scored(min(size, len(v.train), len(v.test)), options.seed)) for v in variants.each
    }


def _jobs(
    presets: dict[str, DensityPreset], variants: Variants, scored: Scored, run: Run, options: BpdOptions
) -> dict[Key, DensityJob]:
    arrays = {
        v.name: (variants.images(v.train), variants.images(scored[v.name])) for v in variants.each if presets
    }
    return {
        (name, variant): DensityJob(
            label=f"{name} {variant}",
            config=preset.config,
            recipe=preset.recipe,
            train=train,
            pairs=pairs,
            points=preset.points,
            run=run,
            importance_samples=options.importance_samples,
        )
        for name, preset in presets.items()
        for variant, (train, pairs) in arrays.items()
    }


def _train(
    jobs: dict[Key, DensityJob], variants: Variants, cluster: Cluster, options: BpdOptions
) -> dict[Key, Density]:
    if not jobs:
        return {}
    if options.output is not None:
        for job in jobs.values():
            check_folder(density_task(job), job.recipe, job.run)
    run = next(iter(jobs.values())).run
    say(f"Preset {options.preset} on {run.compute}: {variants}; trainings: {len(jobs)}.")
    return dict(zip(jobs, train_all(train_density, list(jobs.values()), cluster, run.faster), strict=True))


def _png_baseline(pairs: np.ndarray) -> Density:
    bpd = np.array([[8 * len(encode_png(image)) / image.size for image in side] for side in pairs])
    return Density(images_seen=[0], bpd=[bpd], importance_weighted=None, samples=pairs[0, :0])


def _entry(keys: training.Variant, density: Density, groups: np.ndarray | None, alpha: float) -> BpdEntry:
    """`groups` is shaped (2, N), like the scored rows."""

    def gap(bpd: np.ndarray) -> Gap:
        train, test = bpd.astype(np.float64)
        train_groups, test_groups = (None, None) if groups is None else groups
        interval = paired_interval(test - train, train_groups, test_groups, alpha)
        return {
            "train_bpd": train.mean(),
            "test_bpd": test.mean(),
            "gap": (test - train).mean(),
            "gap_ci": None if interval is None else list(interval),
        }

    final, weighted = gap(density.bpd[-1]), density.importance_weighted
    return {
        **keys,
        **final,
        "flipped": None if final["gap_ci"] is None else final["gap_ci"][1] < 0,
        "size": density.bpd[-1].shape[1],
        "importance_weighted": None if weighted is None else gap(weighted),
        "curve": [
            {"images_seen": seen, **gap(bpd)}
            for seen, bpd in zip(density.images_seen, density.bpd, strict=True)
        ],
        "samples": [thumbnail(image) for image in density.samples],
    }
