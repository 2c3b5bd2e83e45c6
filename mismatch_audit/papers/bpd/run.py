"""What a mismatch does to likelihoods: Figure 2b and 2c of the SVHN paper, for any dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, product

import numpy as np
import scipy.stats

from mismatch_audit.core.keys import Provenance
from mismatch_audit.core.options.papers import BpdOptions
from mismatch_audit.core.result import Result, provenance, thumbnail
from mismatch_audit.data.images.decode import encode_png
from mismatch_audit.papers.bpd.own_scores import OwnScores, call_in_batches, own_scores
from mismatch_audit.papers.bpd.units import UNITS, as_bpd, implausible
from mismatch_audit.papers.models.autoregressive import AutoregressiveConfig
from mismatch_audit.papers.models.vae import VAEConfig
from mismatch_audit.papers.models.vdm import VDMConfig
from mismatch_audit.papers.training import pretrained, ranks
from mismatch_audit.papers.training.autoregressive import (
    AutoregressiveJob,
    autoregressive_work,
    train_autoregressive,
)
from mismatch_audit.papers.training.density import (
    Density,
    DensityJob,
    density_task,
    density_work,
    train_density,
    untrained,
)
from mismatch_audit.papers.training.density_presets import DENSITY_MODELS, SCORED_PAIRS, DensityPreset
from mismatch_audit.papers.training.loop import Run, check_folder
from mismatch_audit.papers.training.timing import announce, seconds_for
from mismatch_audit.papers.variant_keys import BpdEntry, Gap, VariantSummary
from mismatch_audit.papers.variants import (
    Variant,
    Variants,
    model_names,
    open_pair,
    pixels_of,
    run_of,
    train_all,
    variants_of,
)
from mismatch_audit.runtime.errors import AuditError, check_choice
from mismatch_audit.runtime.executors import Cluster
from mismatch_audit.runtime.options import takes
from mismatch_audit.runtime.progress import say, track
from mismatch_audit.stats.paired import paired_interval, predicted_gap, unpaired_interval

PNG = "png"
LARGEST_SIDE = 64  # of images that are held in memory without --resolution
Key = tuple[str, str]  # model and variant
Sides = Sequence[np.ndarray]  # of train and of test


@dataclass(frozen=True)
class Scored:
    rows: np.ndarray  # (2, N): of train and of test images to pair
    density: Density
    # Train's and test's rows and BPD, where the user gave more values than can be paired.
    unpaired: tuple[Sides, Sides] | None = None
    notes: Sequence[str] = ()


@takes(BpdOptions)
def audit_bpd(options: BpdOptions) -> Result[BpdEntry, VariantSummary]:
    """Compare train and test bits per dimension, under models trained here, pretrained ones, or your own.

    Models are trained on the dataset and on its remix. `output` is where checkpoints go; without it they go to the
    cache. `scores` is a file, an array, a function from uint8 NHWC images to one value each, or a list of those. To
    train the VDM beside it, give `model=["vdm"]`. See docs/likelihood.md.
    """
    only_own = options.scores is not None and options.model == "vdm"  # the default, as against ["vdm"]
    names = [] if only_own else model_names(options.model)
    loaded = [name for name in names if name not in (*DENSITY_MODELS, PNG) and pretrained.is_pretrained(name)]
    presets = _presets([name for name in names if name not in loaded], options)
    cluster = Cluster(options.scheduler, options.workers, options.device)
    run = run_of(options, "--model autoregressive, --no-remix, or a smaller --resolution")
    with ranks.joined(run.compute.device):
        processes = ranks.world_size()
        if cluster.remote and processes > 1:
            raise AuditError("Under torchrun, leave out --scheduler and --workers.")
        pair = open_pair(options)
        loaded_models = [pretrained.load_pretrained(name) for name in loaded]
        own = own_scores(pair, options, names)
        any_size = all(isinstance(preset.config, AutoregressiveConfig) for preset in presets.values())
        pixels = pixels_of(pair, options, LARGEST_SIDE, may_stream=any_size)
        for model in loaded_models:
            pretrained.check_fit(model, pixels)
        # A model that was trained elsewhere has seen most of a remix's test images.
        remix = not options.no_remix and any(name not in loaded for name in names)
        variants = variants_of(pair, options, pixels, remix=remix)
        size = options.size or SCORED_PAIRS[options.preset]
        rows = {variant.name: _paired(variant, size, options.seed) for variant in variants.each}

        scored = {(each.name, "original"): _own(each, variants, options) for each in own}
        for (name, variant_name), density in _trained(presets, variants, rows, run, cluster, options).items():
            scored[name, variant_name] = Scored(rows[variant_name], density)
        for model in loaded_models:
            places, draws = variants.places(rows["original"]), pretrained.DRAWS[options.preset]
            density = pretrained.score_pretrained(model, pixels, places, draws, run)
            scored[model.name, "original"] = Scored(rows["original"], density)
    png_rows = [each.rows for each in scored.values()]
    if names:
        png_rows += rows.values()
    png = _png_bpd(variants, png_rows)
    if PNG in names:
        scored |= {(PNG, variant): Scored(each, untrained(png[each])) for variant, each in rows.items()}

    all_names = [*names, *(each.name for each in own)]
    entries = []
    per_image = {f"{variant}_rows": each for variant, each in rows.items()}
    for name, variant in product(all_names, variants.each):
        if (found := scored.get((name, variant.name))) is None:
            continue
        entries.append(_entry(name, variant, found, png[found.rows], variants, options.alpha))
        per_image[f"{variant.name}_{name}"] = found.density.bpd[-1]
        if found.rows is not rows[variant.name]:
            per_image[f"{variant.name}_{name}_rows"] = found.rows
    made: Provenance = {
        **provenance(options, run.compute, model=all_names),
        "data": variants.data_hashes,
        "processes": processes,
    }
    summary = variants.summary()
    for note in (note for each in scored.values() for note in each.notes):
        say(note)
        summary["notes"].append(note)
    return Result("bpd", made, entries, summary, {"per_image_bpd": per_image})


def _presets(names: list[str], options: BpdOptions) -> dict[str, DensityPreset]:
    """The preset of each model that is trained, as the user's options change it."""
    presets = {}
    for name in names:
        check_choice("--model", name, [*DENSITY_MODELS, PNG, f"{pretrained.PREFIX}NAME"])
        if name != PNG:
            preset = DENSITY_MODELS[name][options.preset]
            recipe = preset.recipe.overridden(epochs=options.epochs, batch_size=options.batch_size)
            presets[name] = replace(preset, recipe=recipe)
            if isinstance(preset.config, VDMConfig):
                config = replace(preset.config, learn_schedule=options.learn_schedule)
                presets[name] = replace(presets[name], config=config)
    kinds = {type(preset.config) for preset in presets.values()}
    if options.importance_samples and VAEConfig not in kinds:
        raise AuditError("--importance-samples applies to the VAEs. Add --model vae or --model vae-resnet.")
    if options.learn_schedule and VDMConfig not in kinds:
        raise AuditError("--learn-schedule applies to the diffusion model. Add --model vdm.")
    return presets


def _paired(variant: Variant, size: int, seed: int) -> np.ndarray:
    return np.stack(variant.scored(min(size, len(variant.train), len(variant.test)), seed))


def _own(scores: OwnScores, variants: Variants, options: BpdOptions) -> Scored:
    """Stored values cost nothing, so all of them count."""
    original, values = variants.each[0], scores.values
    if values is None:
        rows = _paired(original, options.size or SCORED_PAIRS[options.preset], options.seed)
        images = variants.pixels.stream(variants.places(rows.ravel()))
        sides, values = list(rows), np.full(len(variants.pair.dataset), np.nan)
        values[rows.ravel()] = call_in_batches(scores, images, rows.size)
    else:
        sides = [side[~np.isnan(values[side])] for side in (original.train, original.test)]
        with_values = replace(original, train=sides[0], test=sides[1])
        rows = _paired(with_values, options.size or len(sides[0]), options.seed)
    dimensions = [variants.pixels.dimensions(variants.places(side)) for side in sides]
    found = as_bpd([values[side] for side in sides], dimensions, options.unit, scores.name, scores.heading)
    say(f"The scores of {scores.name} are read as {UNITS[options.unit].meaning} (--unit {options.unit}).")
    bpd = np.full(len(values), np.nan)
    bpd[np.concatenate(sides)] = np.concatenate(found)
    unpaired = (sides, found) if sum(map(len, sides)) > rows.size else None
    return Scored(rows, untrained(bpd[rows]), unpaired, implausible(found, scores.name))


def _trained(
    presets: dict[str, DensityPreset],
    variants: Variants,
    rows: dict[str, np.ndarray],
    run: Run,
    cluster: Cluster,
    options: BpdOptions,
) -> dict[Key, Density]:
    jobs, streaming = dict[Key, DensityJob](), dict[Key, AutoregressiveJob]()
    for variant in variants.each:
        train, pairs = variants.places(variant.train), variants.places(rows[variant.name])
        arrays = None  # shared by the variant's jobs
        for name, preset in presets.items():
            label = f"{name} {variant.name}"
            if isinstance(preset.config, AutoregressiveConfig):
                streaming[name, variant.name] = AutoregressiveJob(
                    label=label,
                    config=preset.config,
                    recipe=preset.recipe,
                    pixels=variants.pixels,
                    train=train,
                    pairs=pairs,
                    points=preset.points,
                    run=run,
                )
                continue
            arrays = arrays or (variants.pixels.stacked(train), variants.pixels.stacked(pairs))
            jobs[name, variant.name] = DensityJob(
                label=label,
                config=preset.config,
                recipe=preset.recipe,
                train=arrays[0],
                pairs=arrays[1],
                points=preset.points,
                run=run,
                importance_samples=options.importance_samples,
            )
    if options.output is not None:
        for job in jobs.values():
            check_folder(density_task(job), job.recipe, job.run)
    if presets:
        say(f"Preset {options.preset} on {run.compute}: {variants}; trainings: {len(jobs) + len(streaming)}.")
        works = chain(
            (density_work(name, job) for (name, _), job in jobs.items()),
            map(autoregressive_work, streaming.values()),
        )
        announce(lambda: seconds_for(works), options.preset, run, cluster)
    if jobs and not streaming and run.compute.device.type == "cpu":
        say("On a CPU, --model autoregressive is several times faster, and fits better.")
    # These read the dataset as they go, which a cluster's workers cannot.
    found = {key: train_autoregressive(job) for key, job in streaming.items()}
    if jobs:
        found |= zip(jobs, train_all(train_density, list(jobs.values()), cluster, run.faster), strict=True)
    return found


def _png_bpd(variants: Variants, scored: list[np.ndarray]) -> np.ndarray:
    """The bits per dimension of each scored image as a PNG, by row of the dataset."""
    rows, bpd = np.unique(np.concatenate(scored, axis=1)), np.full(len(variants.pair.dataset), np.nan)
    with track("Sizes as PNG", len(rows)) as advance:
        for place, image in variants.pixels.stream(variants.places(rows)):
            bpd[rows[place]] = 8 * len(encode_png(image)) / image.size
            advance(1)
    return bpd


def _entry(
    name: str, variant: Variant, scored: Scored, png: np.ndarray, variants: Variants, alpha: float
) -> BpdEntry:
    """`png` is shaped (2, N), like the scored rows."""
    density, groups = scored.density, variants.pair.dataset.groups

    def gap(bpd: np.ndarray) -> Gap:
        rows, sides = scored.unpaired or (scored.rows, bpd)
        train, test = (side.astype(np.float64) for side in sides)
        train_groups, test_groups = (None if groups is None else groups[side] for side in rows)
        if scored.unpaired:
            interval = unpaired_interval(train, test, train_groups, test_groups, alpha)
        else:
            interval = paired_interval(test - train, train_groups, test_groups, alpha)
        return {
            "train_bpd": train.mean(),
            "test_bpd": test.mean(),
            "gap": test.mean() - train.mean(),
            "gap_ci": None if interval is None else list(interval),
        }

    final, weighted = gap(density.bpd[-1]), density.importance_weighted
    bpd = density.bpd[-1].astype(np.float64)
    sides = scored.unpaired[1] if scored.unpaired else list(bpd)
    flipped = None if final["gap_ci"] is None else final["gap_ci"][1] < 0
    train_se, test_se = (scipy.stats.sem(side) if len(side) > 1 else None for side in sides)
    return {
        **variants.keys(name, variant),
        **final,
        "flipped": flipped,
        "inconclusive": flipped is not None and not flipped and bool(bpd.mean() > png.mean()),
        "train_se": train_se,
        "test_se": test_se,
        "png_bpd": png.mean(),
        "gap_from_png": predicted_gap(bpd, png),
        "size": bpd.shape[1],
        "n_scored": [len(side) for side in sides],
        "importance_weighted": None if weighted is None else gap(weighted),
        "curve": [
            {"images_seen": seen, **gap(point)}
            for seen, point in zip(density.images_seen, density.bpd, strict=True)
        ],
        "samples": [thumbnail(image) for image in density.samples],
    }
