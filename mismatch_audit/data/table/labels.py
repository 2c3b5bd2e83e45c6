"""Labels as users store them, turned into class numbers that agree across splits."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from mismatch_audit.data.names import class_key
from mismatch_audit.data.table.dataset import UNLABELLED, Part
from mismatch_audit.runtime.errors import AuditError, listing

_NO_VALUE = {"nan", "inf", "n/a", "null", "#n/a", "#div/0!", "#value!", "#ref!"}
# What the one class of a split is called when its labels are withheld.
_PLACEHOLDERS = {
    "",
    "-1",
    "?",
    "unknown",
    "unlabeled",
    "unlabelled",
    "unclassified",
    "dummy",
    "no_label",
    "no_class",
    "all_classes",
    *_NO_VALUE,
}
_BLANK = np.iinfo(np.int64).min  # among integer labels, where -1 may be a class


def as_text(values: np.ndarray) -> np.ndarray:
    """Strings, with whole floats written as integers so that 3.0 and 3 are one name."""
    if values.dtype.kind == "f" and np.isfinite(values).all() and (values == np.rint(values)).all():
        values = values.astype(np.int64)
    return np.char.decode(values, "utf-8") if values.dtype.kind == "S" else values.astype(str)


def with_blanks(values: Sequence[Any]) -> np.ndarray:
    """Labels with None among them as a plain array: NaN among numbers, and "" among text."""
    blank = "" if any(isinstance(value, str | bytes) for value in values) else np.nan
    return np.array([blank if value is None or value != value else value for value in values])


def are_placeholders(names: Collection[str]) -> bool:
    """Whether a split's distinct labels only say that it has none."""
    return set(map(class_key, names)) <= _PLACEHOLDERS


def squeezed(labels: np.ndarray, count: int, split: str) -> np.ndarray:
    """One entry an image, without the axes of length 1 that (N, 1) and (N, 1, 1, 1) have."""
    if labels.ndim > 1 and (labels.shape == (1, count) or labels.size == len(labels)):
        labels = labels.ravel()
    if labels.ndim == 0 or len(labels) != count:
        raise AuditError(f"The {split} split has {count:,} images but labels of shape {labels.shape}.")
    return labels


def flat_labels(labels: np.ndarray, count: int, split: str) -> np.ndarray:
    """One integer or string an image, from those or from one-hot rows."""
    labels = squeezed(labels, count, split)
    if labels.dtype == object:
        labels = with_blanks(labels.tolist())
    if labels.dtype.kind == "f" and labels.ndim == 1:
        return np.where(np.isfinite(labels), labels, _BLANK).astype(np.int64)
    if labels.ndim == 2:
        return labels.argmax(axis=1)
    return labels.astype(np.int64) if labels.dtype.kind in "biuf" else as_text(labels)


def align_classes(splits: Mapping[str, Part]) -> tuple[dict[str, np.ndarray], tuple[str, ...]]:
    """Each labelled split's class numbers, and the names that they index. A blank or -1 is UNLABELLED."""
    flat = {
        split: flat_labels(part.labels, len(part.images), split)
        for split, part in splits.items()
        if part.labels is not None
    }
    declared = [part.label_names for part in splits.values() if part.label_names]
    if (
        all(part.zero_as_ten for part in splits.values())
        and not declared
        and _svhn_digits(list(flat.values()))
    ):
        flat = {split: labels % 10 for split, labels in flat.items()}

    found, codes = {}, {}
    for split, labels in flat.items():
        values, codes[split] = np.unique(labels, return_inverse=True)
        names = splits[split].label_names or (declared[0] if declared else None)
        found[split] = _names_of(values, names, split)
    signs = {name for names in found.values() for name in names} - {""} == {"-1", "1"}  # two classes
    blanks = {""} if signs else {"", "-1"}
    found = {split: names for split, names in found.items() if not are_placeholders(names)}
    spelled = [[name for name in names if name.strip() not in blanks] for names in found.values()]

    # Spellings are merged only if no split tells them apart, as a set of letters does with "a" and "A".
    told_apart = any(len({class_key(name) for name in names}) < len(set(names)) for names in spelled)
    key = (lambda name: unicodedata.normalize("NFC", name)) if told_apart else class_key
    first_spelling = {key(name): name for names in reversed(spelled) for name in names}
    rank = {key(name): place for names in reversed(declared) for place, name in enumerate(names)}
    order = sorted(first_spelling, key=lambda k: (rank.get(k, len(rank)), _natural(first_spelling[k])))
    number = {k: index for index, k in enumerate(order)}
    numbered = {
        split: np.array([number.get(key(name), UNLABELLED) for name in names], dtype=np.int64)[codes[split]]
        for split, names in found.items()
    }
    return numbered, tuple(first_spelling[k] for k in order)


def doubtful_classes(names: Sequence[str]) -> list[str]:
    """Notes on classes that may be slips in a list."""
    spellings, notes = Counter(map(class_key, names)), []
    if alike := [name for name in names if len(name) > 1 and spellings[class_key(name)] > 1]:
        notes.append(f"These count as different classes, though they differ only in case: {listing(alike)}.")
    if missing := [name for name in names if class_key(name) in _NO_VALUE]:
        notes.append(f"These labels look like missing values, and count as classes: {listing(missing)}.")
    return notes


def _svhn_digits(labels: list[np.ndarray]) -> bool:
    """SVHN's files store the digit 0 as 10, and SVHN-Remix's store it as 0."""
    return all(
        y.dtype.kind == "i" and (np.isin(y, range(10)).all() or np.isin(y, range(1, 11)).all())
        for y in labels
    )


def _names_of(values: np.ndarray, names: Sequence[str] | None, split: str) -> list[str]:
    if names is None or values.dtype.kind != "i":
        return ["" if value == _BLANK else str(value) for value in values.tolist()]
    known = values[~np.isin(values, (_BLANK, UNLABELLED))]
    if len(known) and not 0 <= known[0] <= known[-1] < len(names):
        raise AuditError(
            f"The {split} labels run from {known[0]} to {known[-1]}, but there are {len(names)} label names. "
            "Labels must index the names, from 0."
        )
    return [names[value] if value >= 0 else "" for value in values]


def _natural(name: str) -> tuple[int, int, str]:
    """A sort key that puts numbers first, by value."""
    return (0, int(name), name) if name.removeprefix("-").isdecimal() else (1, 0, name)
