"""Small datasets for tests, and ways to save them."""

import io
import json
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.io
import scipy.ndimage
from PIL import Image

from mismatch_audit import audit_fid

CLASSES = ("bird", "cat", "dog")
AUDIT = [sys.executable, "-m", "mismatch_audit"]
FAST = ["--extractor", "pixels", "--resolution", "4", "--splits", "2", "--permutations", "199"]
FIGURES = ("n_train", "n_test", "fid_within", "fid_across", "is_train", "is_test", "p_value", "mismatch")


def pictures(count, seed=0, side=16):
    """Smooth random colour images, which differ in brightness and detail as photos do."""
    rng = np.random.default_rng(seed)
    fields = rng.normal(size=(count, side, side, 3))
    smooth = scipy.ndimage.gaussian_filter(fields, (0, 1.5, 1.5, 0.5))
    images = smooth * rng.uniform(100, 250, (count, 1, 1, 1)) + fields * rng.uniform(1, 8, (count, 1, 1, 1))
    return (images + rng.normal(128, 15, (count, 1, 1, 1))).clip(0, 255).astype(np.uint8)


def splits(n_train=60, n_test=30, seed=0, side=16):
    """{split: (images, labels)}, sorted by class as folders are."""
    images = np.split(pictures(n_train + n_test, seed, side), [n_train])
    return {s: (x, np.arange(len(x)) * 3 // len(x)) for s, x in zip(("train", "test"), images, strict=True)}


def figures(*source, **options):
    settings = {"extractor": "pixels", "resolution": 4, "splits": 2, "permutations": 199} | options
    [entry] = audit_fid(*source, **settings).results
    return {key: entry[key] for key in FIGURES}


def encoded(image, format="PNG", **options):
    buffer = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(buffer, format, **options)
    return buffer.getvalue()


def put(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    return file


def save_folders(root, data, names=CLASSES, suffix="png"):
    for side, (images, labels) in data.items():
        for row, image in enumerate(images):
            label = "" if labels is None else names[labels[row]]
            put(root / side / label / f"{row:04d}.{suffix}", encoded(image, suffix))
    return root


def save_npz(root, data, **more):
    root.mkdir(parents=True, exist_ok=True)
    for side, (images, labels) in data.items():
        own = {key: values[side] for key, values in more.items()}
        np.savez(root / f"{side}.npz", images=images, labels=labels, label_names=CLASSES, **own)
    return root


def save_npy(root, data):
    root.mkdir(parents=True)
    for side, (images, labels) in data.items():
        np.save(root / f"x_{side}.npy", images)
        np.save(root / f"y_{side}.npy", labels)
    return root


def save_keras(root, data):
    root.mkdir(parents=True)
    arrays = {f"{key}_{side}": pair[k] for side, pair in data.items() for k, key in enumerate("xy")}
    np.savez(root / "data.npz", **arrays)
    return root


def save_mat(root, data):
    """As SVHN: the image axis last, and the digit 0 stored as 10."""
    root.mkdir(parents=True, exist_ok=True)
    for side, (images, labels) in data.items():
        y = np.where(labels == 0, 10, labels).astype(np.uint8)[:, None]
        scipy.io.savemat(root / f"{side}_32x32.mat", {"X": images.transpose(1, 2, 3, 0), "y": y})
    return root


def save_parquet(root, data, format="PNG", **more):
    root.mkdir(parents=True)
    features = {"img": {"_type": "Image"}, "label": {"names": CLASSES, "_type": "ClassLabel"}}
    for side, (images, labels) in data.items():
        cells = [
            {"bytes": encoded(x, format), "path": f"{row}.{format.lower()}"} for row, x in enumerate(images)
        ]
        table = pa.table(
            {"img": cells, "label": labels, **{key: values[side] for key, values in more.items()}}
        )
        table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
        pq.write_table(table, root / f"{side}-00000-of-00001.parquet", row_group_size=16)
    return root


def save_listed(root, data, header="file,label,split", separator=","):
    lines = [header]
    for side, (images, labels) in data.items():
        for row, image in enumerate(images):
            put(root / "images" / f"{side[1]}{side[5:]}{row}.png", encoded(image))
            lines.append(separator.join([f"images/{side[1]}{side[5:]}{row}.png", CLASSES[labels[row]], side]))
    put(root / "list.csv", "\n".join(lines).encode())
    return root


SAVERS = {
    "folders": save_folders,
    "npz": save_npz,
    "npy": save_npy,
    "keras": save_keras,
    "mat": save_mat,
    "parquet": save_parquet,
    "csv": save_listed,
}


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
