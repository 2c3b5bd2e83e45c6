"""How every command begins: open the dataset, say what was read, and leave out what cannot be decoded."""

from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mismatch_audit.copies.related import AUTO, with_auto_groups
from mismatch_audit.core.keys import Contents, PairKeys
from mismatch_audit.core.options.checks import LeaksOptions
from mismatch_audit.core.options.repair import NewSplitOptions, RemixOptions
from mismatch_audit.core.options.shared import LoadOptions
from mismatch_audit.core.searching import aligned_search
from mismatch_audit.core.wording import passed_over_text, sizes_text
from mismatch_audit.data.load import read_dataset
from mismatch_audit.data.options import ReadOptions, SplitOptions
from mismatch_audit.data.table.comparison import Comparison
from mismatch_audit.data.table.dataset import Dataset, PassedOver
from mismatch_audit.data.table.deliberate import why_deliberate
from mismatch_audit.measure.measurements import Measurements, Wanted
from mismatch_audit.measure.scale import with_one_scale
from mismatch_audit.runtime.errors import AuditError, listing
from mismatch_audit.runtime.options import takes
from mismatch_audit.runtime.progress import say
from mismatch_audit.runtime.words import counted

if TYPE_CHECKING:
    from mismatch_audit.measure.extract import FeatureSource


@takes(LoadOptions)
def load_dataset(options: LoadOptions) -> Dataset:
    """Open a dataset, for several audits to share.

    `source` is a name from `audit datasets`, a path, a (train, test) pair, or a dict of splits by name. Or give
    `train` and `test` apart. A split is a name, a path, an array, an (images, labels) tuple, a dict with `images`
    and optionally `labels`, `groups`, `label_names` and other columns, or a torch Dataset.
    """
    return open_dataset(options.source, options)[0]


def open_dataset(
    source: Any,
    options: SplitOptions,
    features: "FeatureSource | None" = None,
    wanted: Callable[[Dataset], Wanted] | None = None,
) -> tuple[Dataset, Measurements]:
    """`--skip-unreadable` decodes every image. What is `wanted` later is measured in that same decoding."""
    automatic = options.groups == AUTO
    dataset = read_dataset(source, replace(options, groups=None) if automatic else options)
    say(describe(dataset))
    if dataset.listed and options.bands is None:  # the list remembers them
        options = replace(options, bands=dataset.read_with.get("bands"))
    dataset = with_one_scale(dataset, options.band_numbers(), options.skip_unreadable)
    measurements = Measurements(dataset.images, features)
    if options.skip_unreadable:
        dataset, measurements = _readable(dataset, measurements, wanted)
    if automatic:
        dataset = with_auto_groups(aligned_search(dataset, measurements, options))
        say(f"--groups auto found {_groups_text(dataset)}.")
    return dataset, measurements


def _readable(
    dataset: Dataset, measurements: Measurements, wanted: Callable[[Dataset], Wanted] | None
) -> tuple[Dataset, Measurements]:
    later = wanted(dataset) if wanted else Wanted()
    measurements.prepare(
        Wanted(np.arange(len(dataset)), later.properties, later.features), skip_unreadable=True
    )
    if not measurements.unreadable:
        return dataset, measurements
    kept = np.setdiff1d(np.arange(len(dataset)), list(measurements.unreadable))
    names = [name for _, name in sorted(measurements.unreadable.items())]
    return _without_unreadable(dataset, kept, names), measurements.take(kept)


def reading_only(options: ReadOptions, **changes: Any) -> SplitOptions:
    """The options for a further dataset of a command, whose splits are taken as they are."""
    return SplitOptions(
        **{field.name: getattr(options, field.name) for field in fields(ReadOptions)} | changes
    )


def for_other_images(options: ReadOptions) -> SplitOptions:
    """The options for images that a dataset is compared with, without those that describe the dataset alone."""
    return reading_only(options, groups=None, label_column=None, file_column=None, masks=None)


def files_named_by(options: LeaksOptions | NewSplitOptions | RemixOptions) -> list[Path]:
    """What a command reads besides its datasets, and so must not replace when it writes one."""
    given = [options.groups, options.weights, options.not_copies]
    if isinstance(options, RemixOptions):
        given.append(options.indices)
    paths = [Path(each).expanduser() for each in given if each]
    return [path for path in paths if path.exists()]  # --groups may be a column or a pattern


def _without_unreadable(dataset: Dataset, kept: np.ndarray, names: list[str]) -> Dataset:
    readable = dataset.take(kept)
    for split, size in readable.split_sizes.items():
        if not size:
            raise AuditError(f"No image in the {split} split of {dataset.name} can be read.")
    skipped: PassedOver = {"path": listing(names, 5), "count": len(names), "reason": "unreadable"}
    note = (
        f"Skipped {counted(len(names), 'unreadable image')}: {skipped['path']}. "
        "Row numbers and indices count the readable images only."
    )
    return readable.with_note(note).with_passed_over(skipped)


def describe(dataset: Dataset) -> str:
    """A line on what was read, then what was passed over or has been altered, if anything."""
    facts = [dataset.origin.layout, sizes_text(dataset.split_sizes)]
    if dataset.split_by:
        facts[-1] += f", by {dataset.split_by}"
    facts.append(_labels_text(dataset))
    facts.append(_groups_text(dataset))
    lines = [f"{dataset.title}: {'; '.join(facts)}."]
    if dataset.origin.passed_over:
        lines.append(passed_over_text(list(dataset.origin.passed_over)))
    return "\n".join([*lines, *dataset.origin.alterations])


def _groups_text(dataset: Dataset) -> str:
    if dataset.grouping is None:
        return "no groups"
    return f"{counted(len(np.unique(dataset.grouping.numbers)), 'group')} from {dataset.grouping.source}"


def _labels_text(dataset: Dataset) -> str:
    if annotations := dataset.annotations:
        nouns = ("label", "labels") if annotations.boxes is None else ("box", "boxes")
        classes = len(np.unique(annotations.labels))
        return f"{counted(len(annotations.images), *nouns)} in {counted(classes, 'class', 'classes')}"
    return counted(len(dataset.class_names), "class", "classes") if dataset.class_names else "no labels"


def modes_of(dataset: Dataset, measurements: Measurements, rows: np.ndarray) -> dict[str, dict[str, int]]:
    """By split: how many of these rows' files had each mode, or a rotation."""
    each = {
        split: measurements.modes(np.intersect1d(rows, dataset.rows_of(split)))
        for split in dataset.split_sizes
    }
    return {split: modes for split, modes in each.items() if modes}


def contents(dataset: Dataset) -> Contents:
    return {
        "layout": dataset.origin.layout,
        "split_sizes": dataset.split_sizes,
        "passed_over": list(dataset.origin.passed_over),
    }


def pair_keys(dataset: Dataset, reference: str | None, query: str | None) -> PairKeys:
    return {
        "dataset": dataset.name,
        "reference": reference,
        "query": query,
        "n_train": len(dataset.rows_of(reference)),
        "n_test": len(dataset.rows_of(query)),
        "deliberate": why_deliberate(Comparison(dataset, reference, query)) if reference and query else None,
        **contents(dataset),
        "notes": list(dataset.notes),
    }
