"""Write .npz, .npy and .mat files, with the source's keys, types and label convention where it has them."""

from pathlib import Path

import numpy as np
import scipy.io

from mismatch_audit.data.dataset import Dataset, Origin
from mismatch_audit.data.images import ArrayImages, to_array
from mismatch_audit.data.labels import flat_labels
from mismatch_audit.data.writers.columns import (
    constants,
    origin_of,
    other_columns,
    plain_array,
    pooled_column,
    save_npz,
    sides,
    source_names,
)
from mismatch_audit.runtime.errors import AuditError

_MAT_BYTES = 2**31


def write_npz(dataset: Dataset, folder: Path) -> None:
    names = source_names(dataset, {"train": "train.npz", "test": "test.npz"}, "npz")
    for side, arrays in _arrays(dataset, "npz").items():
        save_npz(folder / names[side], arrays)


def write_joint_npz(dataset: Dataset, folder: Path) -> None:
    file = origin_of(dataset).splits[0].files[0]
    written = {
        key: values for arrays in _arrays(dataset, "joint-npz").values() for key, values in arrays.items()
    }
    with np.load(file, allow_pickle=False) as source:
        save_npz(folder / file.name, {key: source[key] for key in source if key not in written} | written)


def write_npy(dataset: Dataset, folder: Path) -> None:
    for arrays in _arrays(dataset, "npy").values():
        for name, values in arrays.items():
            with (folder / name).open("wb") as file:
                np.save(file, values, allow_pickle=False)


def write_mat(dataset: Dataset, folder: Path) -> None:
    names = source_names(dataset, {"train": "train_32x32.mat", "test": "test_32x32.mat"}, "mat")
    for side, arrays in _arrays(dataset, "mat").items():
        if max(values.nbytes for values in arrays.values()) >= _MAT_BYTES:
            raise AuditError(f"The {side} split is over the 2 GiB that a .mat array holds. Use --format npz.")
        images = next(iter(arrays))
        arrays[images] = np.moveaxis(arrays[images], 0, -1)
        scipy.io.savemat(folder / names[side], arrays, oned_as="column", long_field_names=True)


def _arrays(dataset: Dataset, format: str) -> dict[str, dict[str, np.ndarray]]:
    """Each split's arrays under their stored names, the images first."""
    origin, pool = origin_of(dataset), dataset.pool
    same = origin.format == format
    columns = {
        "images": pooled_column(origin, "images") if same and _alike(origin) else _pixels(dataset, format)
    }
    names = None
    if pool.labels is not None:
        own = _own_labels(origin, pool.labels) if same else None
        columns["labels"] = pool.labels if own is None else own
        names = dataset.class_names if own is None else origin.splits[0].label_names
    columns |= {name: plain_array(name, values) for name, values in other_columns(dataset).items()}

    found = {}
    for (side, _, rows), raw, fixed in zip(sides(dataset), origin.splits, constants(dataset), strict=False):
        arrays = {name: values[rows] for name, values in columns.items()}
        arrays |= {} if names is None else {"label_names": np.array(names)}
        keys = raw.keys if same else {}
        found[side] = {keys.get(name) or _key(name, side, format): v for name, v in arrays.items()} | fixed
    return found


def _key(name: str, side: str, format: str) -> str:
    if format == "mat":
        return {"images": "X", "labels": "y"}.get(name, name)
    return {"npy": f"{side}_{name}.npy", "joint-npz": f"{side}_{name}"}.get(format, name)


def _pixels(dataset: Dataset, format: str) -> np.ndarray:
    try:
        images = to_array(dataset.pool.images)
    except AuditError as error:
        raise AuditError(f"{str(error).partition(' Pass ')[0]} Use --format folders or parquet.") from error
    return images[..., 0] if images.shape[3] == 1 and format != "mat" else images


def _alike(origin: Origin) -> bool:
    """Whether the splits store their pixels in one type, layout and range."""
    kinds = {
        (raw.columns["images"]().shape[1:], raw.images.array.dtype, raw.images.scale)
        for raw in origin.splits
        if isinstance(raw.images, ArrayImages)
    }
    return len(kinds) == 1


def _own_labels(origin: Origin, classes: np.ndarray) -> np.ndarray | None:
    """The labels as stored, if a stored value means the same class in both splits."""
    stored = [
        (raw.label_names, np.asarray(raw.labels).shape[1:], np.asarray(raw.labels).dtype.kind)
        for raw in origin.splits
    ]
    if stored[0] != stored[-1]:
        return None
    labels = pooled_column(origin, "labels")
    values = flat_labels(labels, len(labels), "pooled").tolist()
    one_to_one = (
        len(set(zip(values, classes.tolist(), strict=True))) == len(set(values)) == len(np.unique(classes))
    )
    return labels if one_to_one else None
