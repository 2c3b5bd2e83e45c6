"""`audit bpd --scores`: the likelihoods that the user's own model gave each image."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np

from mismatch_audit.core.options.papers import BpdOptions
from mismatch_audit.data.table.comparison import Comparison
from mismatch_audit.data.table.per_image import PerImage, read_per_image
from mismatch_audit.papers.bpd.units import agrees, said_by
from mismatch_audit.runtime.errors import AuditError, listing, reading
from mismatch_audit.runtime.progress import track

_HEADINGS = {"bpd": ("bpd", "bits_per_dim", "bits_per_dimension", "bits/dim"), "nats": ("nats", "nll")}
_BATCH = 64


@dataclass(frozen=True)
class OwnScores:
    name: str
    values: np.ndarray | None  # by row of the dataset, NaN where there is none
    heading: str = ""  # of their column
    function: Callable[[np.ndarray], Any] | None = None


def own_scores(pair: Comparison, options: BpdOptions, taken: Sequence[str]) -> list[OwnScores]:
    """`taken` are the names of the other models."""
    if options.scores is None:
        return []
    given = options.scores if isinstance(options.scores, list | tuple) else [options.scores]
    found: list[OwnScores] = []
    for each in given:
        name = Path(each).stem if isinstance(each, str | os.PathLike) else getattr(each, "__name__", "scores")
        if name in (*taken, *(other.name for other in found)):
            name = f"{name} {len(found) + 1}"
        if callable(each):
            found.append(OwnScores(name, None, function=each))
        else:
            found.append(OwnScores(name, *_values(each, pair, options)))
    return found


def _values(given: Any, pair: Comparison, options: BpdOptions) -> tuple[np.ndarray, str]:
    values, is_path = np.full(len(pair.dataset), np.nan), isinstance(given, str | os.PathLike)
    name = Path(given).expanduser() if is_path else Path("the scores")
    heading = ""
    if is_path and name.suffix.lower() != ".npy":
        listed = read_per_image(name, pair.dataset, (pair.reference, pair.query), options.encoding)
        column = listed.column(options.value) if options.value else _column_of(listed, options.unit)
        values[listed.rows], heading = listed.numbers(column), listed.sheet.headings[column]
    else:
        with reading(name, "Give one number an image"):
            array = np.asarray(np.load(name, allow_pickle=False) if is_path else given, float).squeeze()
        if array.shape != pair.rows.shape or not np.isfinite(array).all():
            raise AuditError(
                f"{name} has shape {array.shape}, and needs {len(pair.rows):,} finite numbers: those of the "
                f"{len(pair.reference_rows):,} {pair.reference} images, then those of {pair.query}."
            )
        values[pair.rows] = array
    for split in (pair.reference, pair.query):
        if np.isnan(values[pair.dataset.rows_of(split)]).all():
            raise AuditError(f"{name} has no {split} image. A gap needs scores of both splits.")
    return values, heading


def _column_of(listed: PerImage, unit: str) -> str:
    """The one with the unit's usual name, or else the one whose name fits the unit, or else the only one."""
    headings = {key: listed.sheet.headings[key] for key in listed.others}
    usual = [key for key in _HEADINGS.get(unit, ()) if key in headings]
    fitting = [key for key, heading in headings.items() if said_by(heading) and agrees(heading, unit)]
    candidates = usual or fitting or listed.others
    if len(candidates) != 1:
        there = listing(headings.values()) or "none"
        raise AuditError(f"Which column of {listed.path} holds the scores? Pass --value; it has: {there}.")
    return candidates[0]


def call_in_batches(scores: OwnScores, images: Iterator[tuple[int, np.ndarray]], count: int) -> np.ndarray:
    """The function's value for each place. It gets uint8 NHWC batches, each of one size."""
    assert scores.function is not None
    values = np.empty(count)
    with track(scores.name, count) as advance:
        for _, alike in groupby(images, key=lambda each: each[1].shape):
            while batch := list(islice(alike, _BATCH)):
                found = scores.function(np.stack([image for _, image in batch]))
                found = np.asarray(found.tolist() if hasattr(found, "tolist") else found, float).ravel()
                if len(found) != len(batch) or not np.isfinite(found).all():
                    raise AuditError(
                        f"{scores.name} must give one finite number for each of its {len(batch)} images."
                    )
                values[[place for place, _ in batch]] = found
                advance(len(batch))
    return values
