"""Names that are another image's name and something more: `12-edited.jpg` or `12_aug0.jpg` beside `12.jpg`."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

ROBOFLOW = r"([^/]+)\.rf\.[^/]*$"  # it names each version of a photo SOURCE.rf.HASH.jpg

_APART = r"[-_. (]"
_AUG = r"aug(?:s|ment(?:ed|ations?)?)?"
_HOW = r"(?:(?:horizontal(?:ly)?|vertical(?:ly)?|random|gaussian|motion|color|[hv])[-_ ]?)*"
_WARPS = (
    r"flip(?:ped|lr|ud|[hv])?|mirror(?:ed)?|rot(?:ated?|ation)?|shear(?:ed)?|warp(?:ed)?|elastic|mosaic|mixup"
)
# Alone, these may name the input of a denoiser or the like.
_TONES = r"blur(?:red)?|nois[ey]|bright(?:ness)?|dark|contrast|jitter|gamma|zoom(?:ed)?|shift(?:ed)?|scaled"
_EDITS = r"edit(?:ed)?|copy|crop(?:ped)?|resized|retouched|enhanced|modified|orig(?:inal)?"
_EDITED = re.compile(rf"(?i)(.+?){_APART}+(?:{_EDITS})(?![a-z]).*|(IMG_)E(\d+)")  # the second is an iPhone's
_ENDING = re.compile(rf"{_APART}+[^-_. (]+$|(?<=\d)[a-zA-Z]$")
_AUGMENTED = re.compile(rf"(?i)(?<![a-z]){_AUG}(?![a-z])")
_WARPED = re.compile(rf"(?i)(?<![a-z]){_HOW}(?:{_WARPS})(?![a-z])")
_ANY_CHANGE = re.compile(rf"(?i)(?<![a-z]){_HOW}(?:{_AUG}|{_WARPS}|{_TONES})(?![a-z])")
_AS_ORIGINAL = re.compile(rf"(?i)^orig(?:inal)?{_APART}+|{_APART}+orig(?:inal)?$")
_OF_AUGMENTOR = re.compile(r".*_original_(.+)\.\w+_[0-9a-f-]{36}")
_DATE = re.compile(r"(?i)(?<![a-z])(jan|feb|mar|apr|may|june?|july?|sept?|oct|nov|dec)(?![a-z])")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_DAY_IN_AUGUST = re.compile(r"(?<!\d)[0-3]?\d([-_ ]?)Aug\1[12]\d(?!\d)")


def stem_of(path: str) -> str:
    """Without the folder, the suffix, and what Roboflow adds."""
    return re.sub(r"(_[A-Za-z]{3,4})?\.rf\.\w+$", "", posixpath.splitext(posixpath.basename(path))[0])


class _Stems:
    """Finds the image of a stem: in the same folder, or else the only one in the class, or in the dataset."""

    def __init__(
        self, paths: Sequence[str], stems: Sequence[str], labels: np.ndarray | None, rows: Sequence[int]
    ):
        self.folders = list(map(posixpath.dirname, paths))
        self.labels = [None] * len(paths) if labels is None else labels.tolist()
        self.rows: dict[Hashable, dict[str, int]] = defaultdict(dict)  # by stem and scope, then by folder
        for row in rows:
            for scope in self._scopes(row):
                self.rows[stems[row], scope].setdefault(self.folders[row], row)

    def _scopes(self, row: int) -> tuple[Hashable, ...]:
        return (self.folders[row], self.labels[row]), (self.labels[row],), ()

    def find(self, stem: str, row: int, *, any_class: bool = False) -> int | None:
        for scope in self._scopes(row)[: 2 + any_class]:
            if len(found := self.rows.get((stem, scope), {})) == 1:
                return next(iter(found.values()))
        return None


def edited_from(paths: Sequence[str], labels: np.ndarray | None) -> np.ndarray:
    """By row: the first row of the photo that its name says it is an edit or a version of, or itself."""
    stems, sources = list(map(stem_of, paths)), np.arange(len(paths))
    edits = {row: match for row, stem in enumerate(stems) if (match := _EDITED.fullmatch(stem))}
    if not edits:
        return sources
    unedited = [row for row in range(len(paths)) if row not in edits]
    known = _Stems(paths, stems, labels, unedited)
    for row, match in edits.items():
        source = known.find(match[1] or match[2] + match[3], row, any_class=True)
        sources[row] = row if source is None else source
    edited = set(sources[list(edits)].tolist())
    for row in unedited:  # Roboflow's versions of a photo share its stem
        if (first := known.find(stems[row], row)) is not None and first in edited:
            sources[row] = first
    return sources


def shared_stems(paths: Sequence[str], labels: np.ndarray | None) -> np.ndarray:
    """By row: the path of the image whose stem its own continues, as `12b` and `12_v2` do `12`; or else its own."""
    stems = list(map(stem_of, paths))
    bases, all_stems = [_ENDING.sub("", stem) for stem in stems], set(stems)
    continuing = [row for row, base in enumerate(bases) if base != stems[row] and base in all_stems]
    # Edits and augmentations are grouped anyway, and their likeness must not vouch for other endings.
    continuing = [
        row for row in continuing if not _ANY_CHANGE.search(stems[row]) and not _EDITED.fullmatch(stems[row])
    ]
    shared = list(paths)
    if continuing:
        known = _Stems(paths, stems, labels, range(len(paths)))
        for row in sorted(continuing, key=lambda row: len(stems[row])):
            if (base := known.find(bases[row], row, any_class=True)) is not None:
                shared[row] = shared[base]
    return np.array(shared, str)


@dataclass(frozen=True)
class NamedAugmentations:
    augmented: np.ndarray  # by row
    sources: (
        np.ndarray
    )  # by row: its original, the first version of a photo that has none here, or else itself
    has_source: np.ndarray  # by row: whether the name says which photo it was made of


def named_augmentations(paths: Sequence[str], labels: np.ndarray | None) -> NamedAugmentations:
    """`aug` in a name or folder marks an augmentation. A word such as `flip` does if the rest names another image."""
    shared = posixpath.commonpath({posixpath.dirname(path).lstrip("/") for path in paths})
    paths = [path.removeprefix(f"{shared}/") for path in paths]  # it may be called `cats_augmented`
    stems, count = list(map(stem_of, paths)), len(paths)
    marked = [row for row, path in enumerate(paths) if _AUGMENTED.search(path)]
    if len(marked) == count or _means_august(paths, marked):
        marked = []
    marked += [row for row, stem in enumerate(stems) if _OF_AUGMENTOR.fullmatch(stem)]
    found = NamedAugmentations(np.isin(np.arange(count), marked), np.arange(count), np.zeros(count, bool))
    if not marked and not any(map(_WARPED.search, stems)):
        return found
    changed = sorted({*marked, *(row for row, stem in enumerate(stems) if _ANY_CHANGE.search(stem))})
    unmarked = [_AS_ORIGINAL.sub("", stem) for stem in stems]
    plain = _Stems(paths, unmarked, labels, np.setdiff1d(np.arange(count), changed).tolist())

    def originals(reading: Callable[[str], str]) -> dict[int, int]:
        each = {
            row: plain.find(reading(stems[row]), row, any_class=bool(found.augmented[row])) for row in changed
        }
        return {row: original for row, original in each.items() if original is not None}

    # A counter may stand beside the original's name, as in `aug_0_12`. A few names fit such a reading by chance.
    counted = max((originals(reading) for reading in (_without_first_number, _without_last_number)), key=len)
    traced = (counted if 2 * len(counted) > len(changed) else {}) | originals(_source_stem)
    if not marked and not any(_WARPED.search(stems[row]) for row in traced):
        return found
    first_versions: dict[Hashable, int] = {}
    for row in marked:
        if row not in traced and (stem := _source_stem(stems[row])) and _names_a_photo(stems[row], stem):
            traced[row] = first_versions.setdefault((plain.labels[row], stem), row)
    versions = Counter(traced.values())
    for row, source in traced.items():
        if source != row or versions[source] > 1:
            found.augmented[row], found.sources[row], found.has_source[row] = True, source, True
    return found


def _means_august(paths: Sequence[str], marked: Sequence[int]) -> bool:
    short = [paths[row] for row in marked if not re.search("(?i)augment", paths[row])]
    if 2 * len(short) <= len(marked):
        return False
    years = Counter(year for path in short for year in set(_YEAR.findall(path)))
    dated = years.total() > len(short) / 2 and len(years) <= 1 + len(short) / 10
    if dated or all(map(_DAY_IN_AUGUST.search, short)):
        return True
    return sum(1 for path in paths if _DATE.search(path)) > len(short) / 10


def _source_stem(stem: str) -> str:
    """`12` for `12_aug0`, `12_flip_rot90` and `aug0_12`."""
    if match := _OF_AUGMENTOR.fullmatch(stem):
        return match[1]
    while match := _ANY_CHANGE.search(stem):
        if match.start():
            return stem[: match.start()].rstrip("-_. (")
        stem = re.sub(rf"^\d*{_APART}+", "", stem[match.end() :])
    return stem


def _names_a_photo(stem: str, source: str) -> bool:
    """`12_aug3` does. `cat_aug_3` names only a class, and `aug_3` nothing."""
    return bool(re.search(r"\d", source)) and not _ANY_CHANGE.match(stem)


def _without_first_number(stem: str) -> str:
    return re.sub(rf"^\d+{_APART}+", "", _source_stem(stem))


def _without_last_number(stem: str) -> str:
    return re.sub(rf"{_APART}+\d+$", "", _source_stem(stem))


def is_marked_as_augmented(name: str) -> bool:
    """Whether a prefix or folder, such as `aug` or `aug_cat`, names a kind of image and no source."""
    return _AUGMENTED.search(name) is not None and not re.search(
        r"\d", _AUGMENTED.split(name)[0] + _tail(name)
    )


def _tail(name: str) -> str:
    return _AUGMENTED.split(name)[-1].lstrip("0123456789")
