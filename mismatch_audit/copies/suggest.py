"""Groups of related images (one source photo, video or patient) that names or columns hint at and images bear out."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from mismatch_audit.copies.aligning.candidates import components
from mismatch_audit.copies.aligning.planes import Read
from mismatch_audit.copies.resemblance import distances, traits_of, within_groups
from mismatch_audit.data.names import names_groups, words

# The resemblance that a grouping needs. A class, a site or a camera also makes its images a little alike, so
# groups that could be one of those need more.
_SOME, _STRONG = 0.1, 0.4
_MANY_GROUPS, _CLASS_SIZE = 20, 50
_LEAST_GROUPED, _MOST_IN_ONE = 0.1, 2 / 3  # shares of the images
_LEAST_NEIGHBOURS = 20
# Roboflow's names state the source outright, and its mosaics keep little of it, so they need less evidence.
_ALPHA, _ROBOFLOW_ALPHA = 1e-4, 0.01

_ROBOFLOW = r"([^/]+)\.rf\.[^/]*$"
_PREFIXES = {
    r"([^/]+)/[^/]*$": "the folder",
    r"([^/_]+)_[^/]*$": "the name before the first '_'",
    r"([^/-]+)-[^/]*$": "the name before the first '-'",
    r"([^/_]+_[^/_]+)_[^/]*$": "the name before the second '_'",
    r"([^/-]+-[^/-]+)-[^/]*$": "the name before the second '-'",
    r"([^/]+)_[^/]*$": "the name before the last '_'",
    r"([^/]*[^/\d])\d+\)?\.\w+$": "the name before its last number",
}
_NUMBERED = re.compile(r"([^/]*?)(\d{1,18})\)?(?:_[a-z]+\.rf\.\w+)?\.\w+$")
_SPLIT_WORD = re.compile(r"(train|training|val|valid|validation|dev|test|testing)[\W_]*", re.IGNORECASE)


@dataclass(frozen=True)
class Suggestion:
    # For --groups: a column, or a pattern that matches every path. None if neither can say it.
    option: str | None
    description: str  # completes "Images are related by ..."
    groups: np.ndarray  # by row, numbered by first appearance
    resemblance: float = 0.0  # 0 if a group's images are no more alike than others of their class; at most 1
    names: np.ndarray | None = None  # by row, what its group is called

    @property
    def is_column(self) -> bool:
        return self.description.startswith("the column ")

    def take(self, rows: np.ndarray) -> "Suggestion":
        return replace(self, groups=self.groups[rows], names=None if self.names is None else self.names[rows])


def holds_ids(column: str, values: np.ndarray) -> bool:
    """Whether a column declares groups, as `patient_id` does. A `lesion` with a few values may be a diagnosis."""
    if not names_groups(column):
        return False
    return words(column)[-1].endswith("id") or len(np.unique(values)) >= _MANY_GROUPS


def suggest_groups(
    count: int,
    read: Read,
    *,
    paths: Sequence[str] | None = None,
    columns: Mapping[str, np.ndarray] | None = None,
    labels: np.ndarray | None = None,
) -> list[Suggestion]:
    """The groupings that the images bear out: columns first, then those from names. No two are the same.

    `paths` have forward slashes. `labels` count only if there is one for each image.
    """
    labelled = labels is not None and np.ndim(labels) == 1
    classes = _numbered(np.asarray(labels).astype(str)) if labelled else np.zeros(count, np.int64)

    @cache
    def traits() -> np.ndarray:
        return traits_of(count, read, classes)

    def borne_out(
        option: str, description: str, names: np.ndarray, alpha: float = _ALPHA
    ) -> list[Suggestion]:
        groups = _numbered(names)
        if not _could_be_groups(names, groups):
            return []
        resemblance = within_groups(traits(), groups, alpha)
        needed = _STRONG if _could_be_classes(names, groups, labelled) else _SOME
        return [Suggestion(option, description, groups, resemblance, names)] if resemblance >= needed else []

    found = []
    for name, values in _usable_columns(columns or {}, count):
        if holds_ids(name, values):  # a patient's images leak whether or not they look alike
            found.append(Suggestion(name, f"the column {name}", _numbered(values), names=values))
        else:
            found += borne_out(name, f"the column {name}", values)
    if paths is not None and count:
        option, names = _captures(_ROBOFLOW, paths)
        found += borne_out(option, "their source photo (the name before '.rf.')", names, _ROBOFLOW_ALPHA)
        prefixes = []
        for pattern, description in _PREFIXES.items():
            option, names = _captures(pattern, paths)
            prefixes += borne_out(option, description, names)
        # A patient's studies lie within the patient: only the coarser grouping keeps related images together.
        for prefix in sorted(prefixes, key=lambda prefix: prefix.groups.max()):
            if not any(_lies_within(prefix.groups, other.groups) for other in found):
                found.append(prefix)
        if not found:
            a, b, far = _neighbours(paths)
            if len(a) >= _LEAST_NEIGHBOURS:
                found += _runs(traits(), a, b, far)
    # Where several give the same groups, the first of them stands in the place of the last.
    distinct = {one.groups.tobytes(): one for one in reversed(found)}
    return list(reversed(distinct.values()))


def _numbered(names: np.ndarray) -> np.ndarray:
    """Numbers by first appearance. An empty name is a group of its own, as it is for --groups."""
    _, first, codes = np.unique(names, return_index=True, return_inverse=True)
    return np.unique(np.where(names == "", np.arange(len(names)), first[codes]), return_inverse=True)[1]


def _usable_columns(columns: Mapping[str, np.ndarray], count: int) -> Iterator[tuple[str, np.ndarray]]:
    """The columns of names or whole numbers, as text, with missing values empty."""
    for name, column in columns.items():
        values = np.asarray(column)
        if values.size != count or (values.dtype.kind == "f" and (values[np.isfinite(values)] % 1).any()):
            continue
        texts = [str(value) for value in values.ravel().tolist()]
        yield name, np.array(["" if text in ("None", "nan", "<NA>") else text for text in texts], str)


def _captures(pattern: str, paths: Sequence[str]) -> tuple[str, np.ndarray]:
    """The pattern, made to match every path, and what it captures of each: nothing, where it did not match."""
    matches = list(map(re.compile(pattern).search, paths))
    names = np.array([match[1] if match else "" for match in matches], str)
    return pattern if all(matches) else f"{pattern}|$", names


def _could_be_groups(names: np.ndarray, groups: np.ndarray) -> bool:
    sizes = np.bincount(groups)[groups]
    if not len(sizes) or np.mean(sizes > 1) < _LEAST_GROUPED or sizes.max() > _MOST_IN_ONE * len(groups):
        return False
    return not all(_SPLIT_WORD.fullmatch(name) for name in np.unique(names[sizes > 1]))


def _could_be_classes(names: np.ndarray, groups: np.ndarray, labelled: bool) -> bool:
    """Whether the groups could be classes.

    They could if there are few. Without labels to rule it out, they also could if they are large or named by words.
    """
    sizes = np.bincount(groups)
    shared = sizes[sizes > 1]
    if len(shared) < _MANY_GROUPS:
        return True
    words = not any(re.search(r"\d", name) for name in np.unique(names))
    return not labelled and (words or shared.mean() > _CLASS_SIZE)


def _lies_within(fine: np.ndarray, coarse: np.ndarray) -> bool:
    """Whether each fine group is inside one coarse group."""
    return len(np.unique(fine << 32 | coarse)) == fine.max() + 1


def _neighbours(paths: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, the rows that follow them in a sequence of numbered names, and rows far from them in that sequence."""
    matches = {row: match for row, path in enumerate(paths) if (match := _NUMBERED.search(path))}
    # A sequence may be spread over the splits' folders, unless each folder counts from the start.
    by_folder = len({match[0] for match in matches.values()}) < len(matches)
    stems = [paths[row][: match.end(1)] if by_folder else match[1] for row, match in matches.items()]
    sequences = np.unique(np.array(stems, str), return_inverse=True)[1]
    order = np.lexsort((np.array([int(match[2]) for match in matches.values()], np.int64), sequences))
    rows, sequences = np.array(list(matches), np.int64)[order], sequences[order]
    places = np.flatnonzero(sequences[:-1] == sequences[1:])
    starts = np.searchsorted(sequences, sequences[places])
    lengths = np.bincount(sequences)[sequences[places]]
    far = starts + (places - starts + lengths // 2) % lengths  # half a sequence on, wrapping round
    return rows[places], rows[places + 1], rows[far.astype(int)]


def _runs(traits: np.ndarray, a: np.ndarray, b: np.ndarray, far: np.ndarray) -> list[Suggestion]:
    """Runs of frames, if neighbours are much closer than distant frames. A run ends where they are not."""
    near, distant = distances(traits, a, b), distances(traits, a, far)
    seen = ~np.isnan(near + distant)
    if seen.sum() < _LEAST_NEIGHBOURS:
        return []
    usual = np.median(distant[seen]) + 1e-9
    resemblance = 1 - float(np.median(near[seen]) / usual)
    # Few pairs can be this close by chance, so the neighbour must also be the closer one most of the time.
    closer = np.sum(near[seen] < distant[seen]) - seen.sum() / 2
    if resemblance < _STRONG or closer < 2 * seen.sum() ** 0.5:
        return []
    joined = near < usual / 2
    groups = components(len(traits), a[joined], b[joined])
    return [Suggestion(None, "runs of consecutively numbered frames", groups, resemblance)]
