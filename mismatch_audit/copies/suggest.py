"""Groups of related images (one source photo, video or patient) that names or columns hint at and images bear out."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from mismatch_audit.copies.aligning.planes import Read
from mismatch_audit.copies.sequences import bursts, frame_runs
from mismatch_audit.copies.stems import ROBOFLOW, is_marked_as_augmented, shared_stems
from mismatch_audit.copies.suggestion import (
    MANY_GROUPS,
    NAMED_ALPHA,
    Evidence,
    Suggestion,
    named,
    numbered,
)
from mismatch_audit.data.names import names_groups, split_word, words

_LETTERED = r"([^/]*\d)[-_]?[a-zA-Z]\.\w+$"
_OF_FRAMES = r"(?i:img\d?|images?(?:_\d+)?|frames?|rgb|colou?r|left|right|cam(?:era)?[-_]?\d+|data)"
_PREFIXES = {
    r"([^/]+)/[^/]*$": "the folder",
    rf"([^/]+)/{_OF_FRAMES}/[^/]*$": "the folder above that of the frames",
    r"([^/_]+)_[^/]*$": "the name before the first '_'",
    r"([^/-]+)-[^/]*$": "the name before the first '-'",
    r"([^/_]+_[^/_]+)_[^/]*$": "the name before the second '_'",
    r"([^/-]+-[^/-]+)-[^/]*$": "the name before the second '-'",
    r"([^/]+)_[^/]*$": "the name before the last '_'",
    r"([^/]*[^/\d])\d+\)?\.\w+$": "the name before its last number",
}
_SEQUENCE = re.compile(r"(?i)(seq|sequence|vid|video|clip|burst|drive)[-_ ]?\d+")


def holds_ids(column: str, values: np.ndarray) -> bool:
    """Whether a column declares groups, as `patient_id` does. A `lesion` with a few values may be a diagnosis."""
    if not names_groups(column):
        return False
    return words(column)[-1].endswith("id") or len(np.unique(values)) >= MANY_GROUPS


def names_a_sequence(folder: str) -> bool:
    return _SEQUENCE.fullmatch(folder) is not None


def suggest_groups(
    count: int,
    read: Read,
    *,
    paths: Sequence[str] | None = None,
    columns: Mapping[str, np.ndarray] | None = None,
    labels: np.ndarray | None = None,
    times: Mapping[str, np.ndarray] | None = None,
    known: Sequence[Suggestion] = (),
) -> list[Suggestion]:
    """The groupings that the images bear out: columns first, then those from names. No two are the same.

    `paths` have forward slashes. `times` are seconds, by what they were read from. `known` need no more evidence.
    """
    evidence = Evidence(count, read, labels)
    found: list[Suggestion] = []
    for source, seconds in (times or {}).items():
        found += [] if found else bursts(evidence, source, seconds)
    for name, values in _usable_columns(columns or {}, count):
        description = f"the column {name}"
        if holds_ids(name, values):  # a patient's images leak whether or not they look alike
            found.append(Suggestion(name, description, numbered(values), names=values))
        elif not (found and description in (times or {})):
            found += evidence.borne_out(named(name, description, values))
    found += known
    if paths is not None and count:
        found += _from_names(evidence, paths, found)
        alone = np.ones(count, bool)
        for each in found:
            alone &= np.bincount(each.groups)[each.groups] == 1
        if alone.mean() >= 1 / 2:
            found += frame_runs(evidence, paths, np.flatnonzero(alone))
    # Where several give the same groups, the first of them stands in the place of the last.
    distinct = {one.groups.tobytes(): one for one in reversed(found)}
    return list(reversed(distinct.values()))


def _from_names(evidence: Evidence, paths: Sequence[str], earlier: Sequence[Suggestion]) -> list[Suggestion]:
    photos = _by_pattern(ROBOFLOW, "their source photo (the name before '.rf.')", paths)
    found = evidence.borne_out(replace(photos, of_versions=True), NAMED_ALPHA)
    sequences = named(None, "their sequence's folder", _sequence_folders(paths))
    candidates = evidence.borne_out(sequences, NAMED_ALPHA, never_classes=True)
    prefixes = [_by_pattern(pattern, description, paths) for pattern, description in _PREFIXES.items()]
    candidates = [*(each for prefix in prefixes for each in evidence.borne_out(prefix)), *candidates]
    views = _by_pattern(_LETTERED, "the name before its last letter", paths)
    candidates += evidence.borne_out(views, may_be_rare=True)
    stems = named(None, "a name that continues another's", shared_stems(paths, evidence.classes))
    candidates += evidence.borne_out(stems, may_be_rare=True)
    # A patient's studies lie within the patient: only the coarser grouping keeps related images together.
    # Likewise a row of tiles lies within its scene.
    coarser = [each.groups if each.scenes is None else each.scenes for each in earlier]
    for candidate in sorted(candidates, key=lambda each: each.groups.max()):
        if not any(
            _lies_within(candidate.groups, other) for other in (*coarser, *(each.groups for each in found))
        ):
            found.append(candidate)
    return found


def _by_pattern(pattern: str, description: str, paths: Sequence[str]) -> Suggestion:
    """Its option is the pattern, made to match every path. It captures nothing where it did not match."""
    matches = list(map(re.compile(pattern).search, paths))
    names = np.array([match[1] if match else "" for match in matches], str)
    if kinds := list(filter(is_marked_as_augmented, np.unique(names).tolist())):
        return named(None, description, np.where(np.isin(names, kinds), "", names))
    return named(pattern if all(matches) else f"{pattern}|$", description, names)


def _sequence_folders(paths: Sequence[str]) -> np.ndarray:
    """By row: its path down to a folder such as `seq07`. It has the split's folder if each counts from the start."""
    folders, below = [], []
    for path in paths:
        names = path.split("/")
        depth = next((place + 1 for place, name in enumerate(names[:-1]) if names_a_sequence(name)), 0)
        folders.append(names[:depth])
        below.append(tuple(name for name in names if not split_word(name)) if depth else path)
    by_split = len(set(below)) < len(paths)
    return np.array(["/".join(name for name in each if by_split or not split_word(name)) for each in folders])


def _usable_columns(columns: Mapping[str, np.ndarray], count: int) -> Iterator[tuple[str, np.ndarray]]:
    """The columns of names or whole numbers, as text, with missing values empty."""
    for name, column in columns.items():
        values = np.asarray(column)
        if values.size != count or (values.dtype.kind == "f" and (values[np.isfinite(values)] % 1).any()):
            continue
        texts = [str(value) for value in values.ravel().tolist()]
        yield name, np.array(["" if text in ("None", "nan", "<NA>") else text for text in texts], str)


def _lies_within(fine: np.ndarray, coarse: np.ndarray) -> bool:
    """Whether each fine group is inside one coarse group."""
    return len(np.unique(fine << 32 | coarse)) == fine.max() + 1
