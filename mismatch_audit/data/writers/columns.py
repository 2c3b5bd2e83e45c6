"""What travels with the images when a dataset is written: its other columns, arrays and names."""

import zipfile
from pathlib import Path

import numpy as np

from mismatch_audit.data.dataset import Dataset, Origin, Split
from mismatch_audit.data.readers.names import split_of
from mismatch_audit.runtime.errors import AuditError, listing

EXTRA_FILE = "extra.npz"


def origin_of(dataset: Dataset) -> Origin:
    assert dataset.origin is not None
    return dataset.origin


def sides(dataset: Dataset) -> list[tuple[str, Split, slice]]:
    """Each split that has images, with its rows of the pool."""
    n = len(dataset.train)
    both = [("train", dataset.train, slice(0, n)), ("test", dataset.test, slice(n, None))]
    return [side for side in both if len(side[1])]


def source_names(dataset: Dataset, defaults: dict[str, str], format: str) -> dict[str, str]:
    """The source's own file or folder names, so that its loader works on; unless they would not open by path."""
    origin = origin_of(dataset)
    if origin.format != format or len(origin.splits) != 2:
        return defaults
    train, test = (raw.files[0].name for raw in origin.splits)
    return (
        {"train": train, "test": test}
        if split_of(train) == "train" and split_of(test) in ("test", "val")
        else defaults
    )


def pooled_column(origin: Origin, name: str) -> np.ndarray:
    parts = [raw.columns[name]() for raw in origin.splits]
    if len({part.shape[1:] for part in parts}) > 1:
        raise AuditError(
            f"'{name}' has another shape in train than in test, so its rows cannot change sides."
        )
    return np.concatenate(parts)[origin.rows]


def other_columns(dataset: Dataset) -> dict[str, np.ndarray]:
    """All but the images and labels, in the order of the pool. Groups that were found some other way are added."""
    origin = origin_of(dataset)
    names = [raw.columns.keys() - {"images", "labels"} for raw in origin.splits]
    if names[0] != names[-1]:
        raise AuditError(
            f"Only one split has {listing(sorted(names[0] ^ names[-1]))}, which would be lost.\n"
            "Add that to the other split, or remove it."
        )
    columns = {name: pooled_column(origin, name) for name in origin.splits[0].columns if name in names[0]}
    groups = dataset.pool.groups
    return columns if groups is None else {"groups": groups} | columns


def plain_array(name: str, values: np.ndarray) -> np.ndarray:
    """Parquet gives strings and lists as objects, which an array file could only pickle."""
    if values.dtype != object:
        return values
    if len({(type(value), np.shape(value)) for value in values}) == 1:
        array = np.array(values.tolist())
        if array.dtype.kind not in "OS":
            return array
    raise AuditError(f"The column '{name}' does not fit in an array. Use --format parquet to keep it.")


def constants(dataset: Dataset) -> list[dict[str, np.ndarray]]:
    """Each source split's arrays that are not one entry an image, less the class names."""
    return [
        {key: load() for key, load in raw.constants.items() if key != raw.keys.get("label_names")}
        for raw in origin_of(dataset).splits
    ]


def write_extra(dataset: Dataset, folder: Path, columns: dict[str, np.ndarray]) -> None:
    """Whatever arrays the format has no place for. Columns are in the order of train, then test."""
    arrays = {name: plain_array(name, values) for name, values in columns.items()}
    for (side, _, _), own in zip(sides(dataset), constants(dataset), strict=False):
        arrays |= {f"{side}_{key}": values for key, values in own.items()}
    if arrays:
        save_npz(folder / EXTRA_FILE, arrays)


def save_npz(file: Path, arrays: dict[str, np.ndarray]) -> None:
    """np.savez takes names as keywords, and so cannot save a column called `file`."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(values), allow_pickle=False)
