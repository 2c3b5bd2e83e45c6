"""A split on its way to disk: its rows, and the columns, arrays and names that travel with them."""

import zipfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mismatch_audit.data.names import main_pair, name_splits, safe_name, split_word, unused_name
from mismatch_audit.data.table.assign import Assignment
from mismatch_audit.data.table.columns import column_named, splits_of, text_column
from mismatch_audit.data.table.dataset import Dataset, Part, Split
from mismatch_audit.data.write.records import EXTRA_FILE
from mismatch_audit.runtime.errors import AuditError, listing


@dataclass(frozen=True)
class Outgoing:
    dataset: Dataset
    name: str
    file_name: str  # `train` and `test` for the splits that play them, and otherwise the name made safe
    rows: np.ndarray  # of the dataset, in their new order
    sources: Mapping[int, Part]  # by their number in the origin: the parts that exchange rows with this split
    link: bool = False  # to image files, in place of copying them

    @property
    def view(self) -> Split:
        return self.dataset.view(self.rows)

    @property
    def original(self) -> Part:
        """The part whose files this split takes the place of."""
        return self.dataset.origin.parts.get(self.name) or next(iter(self.sources.values()))

    @property
    def is_new(self) -> bool:
        """Whether the source has no split of this name."""
        return self.name not in self.dataset.origin.parts

    def column(self, name: str) -> np.ndarray:
        """Its values in the new order. In the split column, a row that has moved takes its new split's value."""
        stored = [part.columns[name]() for part in self.sources.values()]
        if len({values.shape[1:] for values in stored}) > 1:
            raise AuditError(
                f"'{name}' has another shape in one split than in another, so its rows cannot change sides."
            )
        joined = np.concatenate(stored)
        values = joined[self.positions(self.rows)]
        if name == self.split_column:
            if self.name not in self.dataset.split_names:
                return np.full(len(values), self.name)
            before = self.dataset.rows_of(self.name)
            values[~np.isin(self.rows, before)] = joined[self.positions(before[:1])]
        return values

    def positions(self, rows: np.ndarray) -> np.ndarray:
        """Where these rows lie in the sources laid end to end."""
        parts, within = self.dataset.locate(rows)
        starts = np.cumsum([0, *(len(part.images) for part in self.sources.values())])
        return starts[np.searchsorted(list(self.sources), parts)] + within

    @property
    def split_column(self) -> str | None:
        """The column that says which split a row is in, and so must change when the row moves."""
        column = column_named(self.original, self.dataset.split_by or "split")
        if self.dataset.split_by or not column:
            return column
        # A column that is merely called `split` counts only if it names one split of the dataset throughout.
        _, names = splits_of(text_column(self.original, "split", self.name))
        return column if len(names) == 1 and names[0] in self.dataset.split_names else None

    def other_columns(self) -> dict[str, np.ndarray]:
        """All but the images and labels. Groups that were found some other way are added."""
        each = [part.columns.keys() - {"images", "labels"} for part in self.sources.values()]
        if unshared := set.union(*each) - set.intersection(*each):
            raise AuditError(
                f"Only one split has {listing(sorted(unshared))}, which would be lost.\n"
                "Add that to the other split, or remove it."
            )
        columns = {name: self.column(name) for name in self.original.columns if name in each[0]}
        groups = self.view.groups
        return columns if groups is None else {"groups": groups} | columns

    def constants(self) -> dict[str, np.ndarray]:
        """The arrays that are not one entry an image, less the class names."""
        names = self.original.keys.get("label_names")
        return {key: load() for key, load in self.original.constants.items() if key != names}


def outgoing(
    dataset: Dataset, assignment: Assignment, *, by_role: bool = True, link: bool = False
) -> list[Outgoing]:
    """The splits of an assignment. With `by_role`, the files of the main pair are called train and test."""
    parts, names = list(dataset.origin.parts.values()), list(dataset.origin.parts)
    feeding = {}  # by split: the numbers of the parts that give it rows, and of the part that it replaces
    exchanging: set[int] = set()  # the parts whose rows change splits
    for name, rows in assignment.rows.items():
        feeding[name] = set(np.unique(dataset.locate(rows)[0]).tolist())
        if name in names:
            feeding[name].add(names.index(name))
        if len(feeding[name]) > 1 or name not in names:
            exchanging |= feeding[name]
    _check_labelled_alike(dataset.as_stored(), [names[number] for number in exchanging])
    file_names = (
        file_names_of(assignment.rows) if by_role else {name: safe_name(name) for name in assignment.rows}
    )
    splits = []
    for name, rows in assignment.rows.items():
        numbers = sorted(exchanging if feeding[name] & exchanging else feeding[name])
        sources = {number: parts[number] for number in numbers}
        splits.append(Outgoing(dataset, name, file_names[name], rows, sources, link))
    return splits


def _check_labelled_alike(stored: Dataset, exchanging: Collection[str]) -> None:
    parts = stored.origin.parts
    if len({(stored.has_classes(name), parts[name].annotations is None) for name in exchanging}) <= 1:
        return
    labelled = [name for name, part in parts.items() if stored.has_classes(name) or part.annotations]
    remedy = "Label the other."
    if len(labelled) > 1:
        remedy = f"Redraw two that have them: --compare {labelled[0]} {labelled[1]}"
    raise AuditError(
        f"Only one split of the two in {stored.name} has labels, which a copy would lose.\n{remedy}"
    )


def file_names_of(splits: Iterable[str]) -> dict[str, str]:
    names = list(splits)
    roles = dict(zip(main_pair(names), ("train", "test"), strict=True))
    taken = {"train", "test"}
    return {name: roles.get(name) or unused_name(safe_name(name), "", taken) for name in names}


def split_stem(file: Path) -> str:
    """SVHN's files say their image size, which is no part of a split's name."""
    return file.stem.removesuffix("_32x32")


def stored_names(splits: Sequence[Outgoing], format: str, pattern: str) -> dict[str, str]:
    """By split: the name of its file or folder.

    The source's own names are kept, so that the user's loader goes on working, if they would be read back as the same
    splits. Otherwise the names follow `pattern`.
    """
    defaults = {split.name: pattern.format(split.file_name) for split in splits}
    origin = splits[0].dataset.origin
    if origin.format != format or len(splits) < 2 or set(origin.parts) != set(defaults):
        return defaults
    own = {split.name: split.original.files[0] for split in splits}
    stems = {name: file.name if format == "folders" else split_stem(file) for name, file in own.items()}
    reopened = name_splits(set(stems.values()))
    for name, stem in stems.items():
        stands_in = name == "test" and split_word(stem) == "val" and "val" not in stems
        if reopened[stem] != name and not stands_in:
            return defaults
    return {name: file.name for name, file in own.items()}


def plain_array(name: str, values: np.ndarray) -> np.ndarray:
    """Parquet gives strings and lists as objects, which an array file could only pickle."""
    if values.dtype != object:
        return values
    if len({(type(value), np.shape(value)) for value in values}) == 1:
        array = np.array(values.tolist())
        if array.dtype.kind not in "OS":
            return array
    raise AuditError(f"The column '{name}' does not fit in an array. Use --format parquet to keep it.")


def write_extra(
    splits: Sequence[Outgoing], folder: Path, columns: Sequence[Mapping[str, np.ndarray]]
) -> None:
    """Whatever arrays the format has no place for: each split's constants, and these columns of each.

    A column that train and test both have is one array, train followed by test.
    """
    arrays: dict[str, np.ndarray] = {}
    for split, own in zip(splits, columns, strict=True):
        arrays |= {f"{split.file_name}_{key}": values for key, values in split.constants().items()}
        for name, values in own.items():
            key = name if split.file_name in ("train", "test") else f"{split.file_name}_{name}"
            values = plain_array(name, values)
            arrays[key] = np.concatenate([arrays[key], values]) if key in arrays else values
    if arrays:
        save_npz(folder / EXTRA_FILE, arrays)


def save_npz(file: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """np.savez takes names as keywords, and so cannot save a column called `file`."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(values), allow_pickle=False)
