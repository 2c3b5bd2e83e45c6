"""`audit remix`: pool the splits, draw them again, and write the result."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mismatch_audit.audits.fid import fid_result
from mismatch_audit.audits.manifest import Rows, manifest, read_indices
from mismatch_audit.audits.measure import (
    Protocol,
    draw,
    feature_provenance,
    load_from,
    measure,
    settings_from,
)
from mismatch_audit.audits.result import Result, provenance
from mismatch_audit.audits.scores import choose_model
from mismatch_audit.data.dataset import Dataset
from mismatch_audit.data.groups import is_column
from mismatch_audit.data.images import pixel_hash
from mismatch_audit.data.load import load_dataset
from mismatch_audit.data.remix import COUNTS, remix_rows, wanted_test_counts
from mismatch_audit.data.write import plan_destination, write_dataset
from mismatch_audit.features.copies import check_threshold, copy_groups, take_prints
from mismatch_audit.features.extract import FeatureSource
from mismatch_audit.runtime import defaults
from mismatch_audit.runtime.errors import AuditError, check_choice
from mismatch_audit.runtime.progress import say


def remix(
    dataset: Any = None,
    output: str | Path | None = None,
    *,
    train: Any = None,
    test: Any = None,
    data_dir: str | Path | None = None,
    groups: str | Path | None = None,
    skip_unreadable: bool = False,
    seed: int = 0,
    counts: str = "original",
    indices: str | Path | None = None,
    keep_duplicates_together: bool = False,
    ssim: float = defaults.SSIM,
    format: str | None = None,
    force: bool = False,
    verify: bool = False,
    splits: int = 5,
    size: int | None = None,
    alpha: float = 0.01,
    permutations: int = 1999,
    extractor: str = "inception",
    weights: str | Path | None = None,
    resolution: int | None = None,
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
) -> Result:
    """Redraw a dataset's split, and write it to `output` if that is given.

    The options are the flags of `audit remix`. The new splits' rows, which count train followed by test, are in
    `result.arrays["indices"]["train"]` and `["test"]`.
    """
    options = dict(locals())
    protocol, features = settings_from(options)
    check_choice("--counts", counts, COUNTS)
    check_threshold(ssim)
    if indices is not None and (counts != "original" or keep_duplicates_together):
        raise AuditError("--indices fixes the split. Leave out --counts and --keep-duplicates-together.")
    source = before = load_from(options, dataset)
    source.require_train()
    read = [
        Path(path).expanduser()
        for path in (groups, weights, indices)
        if path and Path(path).expanduser().exists()
    ]
    destination = None if output is None else plan_destination(source, output, format, force, read)
    given = None if indices is None else read_indices(Path(indices).expanduser(), source)
    if verify:
        draw(source, protocol)
        features.load()

    say(f"{source.name}: remixing {len(source.train):,} train and {len(source.test):,} test images.")
    if keep_duplicates_together:
        prints = take_prints(source.pool.images)
        joined = copy_groups(prints, source.pool.groups, ssim, features.compute.statistics_device)
        source, hashes = _with_groups(source, joined), prints.hashes
    else:
        hashes = source.pool.images.apply(pixel_hash)
    rows = given or remix_rows(source, seed, counts)
    record = manifest(
        source,
        hashes,
        rows,
        destination,
        seed=None if given else seed,
        counts=None if given else counts,
        indices=indices and str(indices),
        ssim=ssim if keep_duplicates_together else None,
        **_outcome(source, hashes, rows, counts),
        notes=source.notes + (destination.notes if destination else ()),
    )
    if destination is not None:
        write_dataset(source, rows, destination, record)
        say(f"Wrote {output}")

    entry, origin = record | {"output": output, "before": None, "after": None}, provenance(options)
    if verify:
        after = source.resplit(*rows)
        if destination is not None:
            after = load_dataset(destination.folder, groups=groups if is_column(source, groups) else None)
        compared, data = _verify(before, replace(after, name=str(output or "remix")), protocol, features)
        entry, origin = entry | compared, feature_provenance(options, features, data)
    return Result("remix", origin, [entry], {}, {"indices": {"train": rows[0], "test": rows[1]}})


def _with_groups(dataset: Dataset, groups: np.ndarray) -> Dataset:
    if len(np.unique(groups)) == len(groups):
        return dataset
    train, test = np.split(groups, [len(dataset.train)])
    return replace(
        dataset, train=replace(dataset.train, groups=train), test=replace(dataset.test, groups=test)
    )


def _outcome(source: Dataset, hashes: list[bytes], rows: Rows, counts: str) -> dict[str, Any]:
    pool, n_train = source.pool, len(source.train)
    labels = np.zeros(len(pool), np.int64) if pool.labels is None else pool.labels
    wanted = wanted_test_counts(labels, n_train, counts)

    def leaked(train: np.ndarray, test: np.ndarray) -> int:
        seen = {hashes[row] for row in train}
        return sum(hashes[row] in seen for row in test)

    return {
        "test_from_train": (rows[1] < n_train).sum(),
        "count_difference": np.abs(np.bincount(labels[rows[1]], minlength=len(wanted)) - wanted).sum(),
        "n_groups": None if pool.groups is None else len(np.unique(pool.groups)),
        "shared_groups": None
        if pool.groups is None
        else len(np.intersect1d(pool.groups[rows[0]], pool.groups[rows[1]])),
        "exact_leaks": leaked(*rows),
        "exact_leaks_before": leaked(np.arange(n_train), np.arange(n_train, len(pool))),
    }


def _verify(
    before: Dataset, after: Dataset, protocol: Protocol, features: FeatureSource
) -> tuple[dict[str, Any], dict[str, str]]:
    """Both at one subset size, since groups may leave the two with different largest sizes."""
    sizes = [len(draw(dataset, replace(protocol, size=None))[0].test) for dataset in (before, after)]
    if protocol.size is None and sizes[0] != sizes[1]:
        protocol = replace(protocol, size=min(sizes))
    compared, hashes = {}, {}
    for key, dataset in (("before", before), ("after", after)):
        measured = measure(dataset, protocol, features)
        model = choose_model("probe", dataset, features.options.extractor)
        compared[key], hashes[dataset.name] = fid_result(measured, protocol, features, model), measured.hash
    return compared, hashes
