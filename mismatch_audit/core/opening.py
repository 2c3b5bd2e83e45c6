"""How every command begins: open the dataset, say what was read, and leave out what cannot be decoded."""

import shlex
from collections.abc import Callable, Collection
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mismatch_audit.copies.related import AUTO, unused_group_columns
from mismatch_audit.copies.suggest import holds_ids
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.description import describe, groups_text, passed_over_text
from mismatch_audit.core.keys import FileFault
from mismatch_audit.core.options.checks import AgainstOption, LeaksOptions
from mismatch_audit.core.options.repair import NewSplitOptions, RemixOptions
from mismatch_audit.core.options.shared import IgnoreOption, LoadOptions
from mismatch_audit.core.shown import paths_below
from mismatch_audit.data.load import read_dataset
from mismatch_audit.data.options import ReadOptions, SplitOptions
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.measure.measurements import Measurements, Wanted
from mismatch_audit.measure.scale import with_one_scale
from mismatch_audit.runtime.errors import AuditError, check_choice, listing
from mismatch_audit.runtime.options import takes
from mismatch_audit.runtime.progress import say
from mismatch_audit.runtime.words import counted

if TYPE_CHECKING:
    from mismatch_audit.measure.extract import FeatureSource

IN_NO_SPLIT = (
    "images in no split"  # the reason of files that were passed over, which the `files` check tells of
)


@takes(LoadOptions)
def load_dataset(options: LoadOptions) -> Dataset:
    """Open a dataset, for several audits to share.

    `source` is a name from `audit datasets`, a path, a (train, test) pair, or a dict of splits by name. Or give
    `train` and `test` apart. A split is a name, a path, an array, an (images, labels) tuple, a dict with `images`
    and optionally `labels`, `groups`, `label_names` and other columns, or a torch Dataset.
    """
    return open_dataset(options.source, options)[0]


def open_dataset(
    source: Any, options: SplitOptions, features: "FeatureSource | None" = None
) -> tuple[Dataset, Measurements]:
    """For a command that runs no check."""
    audit = open_audit(source, options, features)
    return audit.dataset, audit.measurements


def checks_to_run(
    options: IgnoreOption, optional: Collection[str], always: Collection[str] = ()
) -> frozenset[str]:
    """A command's checks, less those of --ignore."""
    for name in options.ignored:
        if name in always:
            raise AuditError(f"This command cannot leave out {name}. `audit check --ignore {name}` can.")
        check_choice("--ignore", name, optional)
    return frozenset([*always, *optional]).difference(options.ignored)


def open_audit(
    source: Any,
    options: SplitOptions,
    features: "FeatureSource | None" = None,
    checks: frozenset[str] = frozenset(),
    wanted: Callable[[Audit], Wanted] | None = None,
) -> Audit:
    """Read a dataset, and say what was read.

    `--skip-unreadable` decodes every image. What is `wanted` later is measured in that same decoding.
    """
    automatic = options.groups == AUTO
    dataset = read_dataset(source, replace(options, groups=None) if automatic else options)
    say(describe(dataset))
    if passed_over := [
        each for each in dataset.origin.passed_over if "files" not in checks or each["reason"] != IN_NO_SPLIT
    ]:
        say(passed_over_text(passed_over))
    if dataset.listed and options.bands is None:  # the list remembers them
        options = replace(options, bands=dataset.read_with.get("bands"))
    dataset = with_one_scale(dataset, options.band_numbers(), options.skip_unreadable)
    if not automatic:
        dataset = _with_hints(dataset, uses_suggestions="groups" in checks)
    if (
        checks
        and dataset.compared
        and (others := [s for s in dataset.split_sizes if s not in dataset.compared])
    ):
        dataset = dataset.with_note(
            f"--compare leaves out {listing(others)}, so no leak there is looked for."
        )
    for note in dataset.notes:
        say(note)

    audit = Audit(dataset, Measurements(dataset.images, features), options, checks)
    if options.skip_unreadable:
        audit = _readable(audit, wanted(audit) if wanted else Wanted())
    if isinstance(options, AgainstOption) and options.against is not None:
        audit.against = _other_datasets(options, features)
    return _with_auto_groups(audit) if automatic else audit


def _with_hints(dataset: Dataset, *, uses_suggestions: bool) -> Dataset:
    hints = [
        f"'{name}' seems to name related images, which are not independent. Pass --groups {shlex.quote(name)}"
        for name, values in unused_group_columns(dataset).items()
        if not (uses_suggestions and holds_ids(name, values))
    ]
    return replace(dataset, notes=tuple(dict.fromkeys([*dataset.notes, *hints[:1]])))


def _with_auto_groups(audit: Audit) -> Audit:
    searched = replace(audit, checks=audit.checks - {"overlaps"} | {"copies", "groups"})
    grouped = searched.with_units_as_groups("; ".join(["copies", *searched.group_sources]))
    grouped.checks = audit.checks
    vars(grouped).pop("overlaps", None)  # they were not looked for
    say(f"--groups auto found {groups_text(grouped.dataset)}.")
    return grouped


def _other_datasets(options: AgainstOption, features: "FeatureSource | None") -> dict[str, Audit]:
    assert isinstance(options, ReadOptions)
    given = [options.against] if isinstance(options.against, str | Path | Dataset) else options.against or []
    found: dict[str, Audit] = {}
    for number, source in enumerate(given, 1):
        other = replace(open_audit(source, for_other_images(options), features), options=options)
        other.dismissed = []  # the search of both datasets together takes those of the first
        name = other.dataset.name
        found[f"{name} {number}" if name in found else name] = other
    return found


def _readable(audit: Audit, later: Wanted) -> Audit:
    """The audit of those images that can be decoded."""
    dataset, measurements = audit.dataset, audit.measurements
    measurements.prepare(replace(later, rows=np.arange(len(dataset))), skip_unreadable=True)
    if not measurements.unreadable:
        return audit
    rows = sorted(measurements.unreadable)
    kept = np.setdiff1d(np.arange(len(dataset)), rows)
    readable = dataset.take(kept)
    files = paths_below(dataset)
    faults: list[FileFault] = [
        {
            "split": dataset.split_names[dataset.splits[row]],
            "index": int(dataset.index_in_split[row]),
            "path": files[row] if files else None,
            "cause": measurements.why_unreadable[row],
        }
        for row in rows
    ]
    for split, size in readable.split_sizes.items():
        if not size:
            cause = next(fault["cause"] for fault in faults if fault["split"] == split)
            raise AuditError(f"No image in the {split} split of {dataset.name} can be read: {cause}.")
    names = listing((measurements.unreadable[row] for row in rows), 5)
    note = (
        f"Skipped {counted(len(rows), 'unreadable image')}: {names}. "
        "Row numbers and indices count the readable images only."
    )
    if "files" not in audit.checks:
        say(note)
    readable = readable.with_note(note).with_passed_over(
        {"path": names, "count": len(rows), "reason": "unreadable"}
    )
    return replace(audit, dataset=readable, measurements=measurements.take(kept), unreadable=faults)


def reading_only(options: ReadOptions, **changes: Any) -> SplitOptions:
    """The options for a further dataset of a command, whose splits are taken as they are."""
    return SplitOptions(
        **{field.name: getattr(options, field.name) for field in fields(ReadOptions)} | changes
    )


def for_other_images(options: ReadOptions) -> SplitOptions:
    """The options for images that a dataset is compared with, without those that describe the dataset alone."""
    own = ("groups", "label_column", "file_column", "masks", "layout", "exclude", "class_level")
    return reading_only(options, **dict.fromkeys(own))


def files_named_by(options: LeaksOptions | NewSplitOptions | RemixOptions) -> list[Path]:
    """What a command reads besides its datasets, and so must not replace when it writes one."""
    given = [options.groups, options.weights, *options.not_copies_files]
    if isinstance(options, RemixOptions):
        given.append(options.indices)
    paths = [Path(each).expanduser() for each in given if each]
    return [path for path in paths if path.exists()]  # --groups may be a column or a pattern
