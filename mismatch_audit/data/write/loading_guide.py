"""LOADING.md: how to train on a dataset that we wrote, with this package and with the usual readers of its layout."""

import json
import posixpath
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.names import class_key
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.runtime.errors import listing

_LIST = (
    "This folder holds no images. `assignment.csv` gives the split or fold of each image of the source, "
    "which must stay where it is."
)
_SVHN = (
    "**Do not open a remix of SVHN with `torchvision.datasets.SVHN`.** That class accepts only the official files: "
    "it calls these corrupt, and with `download=True` it overwrites them. Images are along the last axis, and SVHN's "
    "digit 0 keeps its stored label, 10."
)
_ENDING = (
    "`manifest.json` says how it was made. Any audit of this folder says if its files have changed since."
)


def loading_guide(written: Dataset | None, folder: Path, read_with: Mapping[str, object]) -> str:
    """`written` is the dataset as it was read back, or None for a list. `read_with` holds its reading options."""
    options = "".join(f", {name}={value!r}" for name, value in read_with.items())
    ours = _code(
        "from mismatch_audit import load_dataset, torch_dataset\n",
        f'dataset = load_dataset("."{options})',
        "splits = {name: torch_dataset(dataset, name) for name in dataset.split_sizes}",
    )
    usual = [_LIST] if written is None else _usual_readers(written, folder)
    what = "the images alone" if written and written.is_annotated else "it"
    paragraphs = [
        "# Loading this dataset",
        "Run the code on this page in this folder.",
        *usual,
        f"With mismatch-audit installed, PyTorch loads {what} as follows.",
        ours,
        "Each is a torch `Dataset` of (RGB tensor in 0..1, class number). Pass `transform=` as in torchvision.",
        _ENDING,
    ]
    return "\n\n".join(paragraphs) + "\n"


def _code(*lines: str) -> str:
    return "\n".join(["```python", *lines, "```"])


def _literal(by_split: Mapping[str, object]) -> str:
    """A dict as Python, with a line for each split."""
    lines = (
        f"    {json.dumps(key, ensure_ascii=False)}: {json.dumps(value, ensure_ascii=False)},"
        for key, value in by_split.items()
    )
    return "\n".join(["{", *lines, "}"])


def _usual_readers(written: Dataset, folder: Path) -> list[str]:
    stock = written.origin.inventory
    if stock and stock.annotated_as in _FOR_ANNOTATIONS:
        paragraphs = _FOR_ANNOTATIONS[stock.annotated_as](written, stock)
    else:
        files = {
            split: [file.relative_to(folder).as_posix() for file in written.origin.parts[split].files]
            for split in written.split_sizes
            if not written.split_by
        }
        paragraphs = _for_format(written, files) if files else []
    return paragraphs or ["It has the layout of its source, so the code that read the source reads it."]


def _for_format(written: Dataset, files: dict[str, list[str]]) -> list[str]:
    format, first = written.origin.format, {split: paths[0] for split, paths in files.items()}
    if format == "folders":
        return _image_folders(written, first)
    if format == "arrow":
        return [
            "With Hugging Face's `datasets`:",
            _code("import datasets\n", 'splits = datasets.load_from_disk(".")'),
        ]
    if format in ("parquet", "webdataset"):
        # Its splits may hold only letters, digits and underscores, and `all` is reserved.
        named = {"".join(c if c.isalnum() else "_" for c in split): paths for split, paths in files.items()}
        load = f'splits = datasets.load_dataset("{format}", data_files=files)'
        return [
            "With Hugging Face's `datasets`. Name the files, or it takes the index files beside them for data.",
            _code(
                "import datasets\n",
                f"files = {_literal({'train' if k == 'all' else k: v for k, v in named.items()})}",
                load,
            ),
        ]
    if format not in _ONE_FILE_A_SPLIT:
        return []
    module, call = _ONE_FILE_A_SPLIT[format]
    load = f"splits = {{name: {module}.{call}(file) for name, file in files.items()}}"
    code = _code(f"import {module}\n", f"files = {_literal(first)}", load)
    return [f"With `{module}`:", code, *([_SVHN] if format == "mat" else [])]


def _image_folders(written: Dataset, folders: Mapping[str, str]) -> list[str]:
    parts = written.origin.parts
    if not all(part.homes == part.files for part in parts.values()):
        return []
    classed = {
        split: path
        for split, path in folders.items()
        if parts[split].class_folders and written.has_classes(split)
    }
    if not classed:
        return []
    load = "splits = {name: ImageFolder(folder) for name, folder in folders.items()}"
    paragraphs = [
        "With torchvision:",
        _code("from torchvision.datasets import ImageFolder\n", f"folders = {_literal(classed)}", load),
    ]
    advice = "Go by `.classes`, or use the code below."
    return paragraphs + [f"**{warning}** {advice}" for warning in numbering_warnings(written)]


def numbering_warnings(written: Dataset) -> list[str]:
    """ImageFolder numbers the folders that it finds, so one missing class shifts those after it."""
    parts = written.origin.parts
    classes = {
        split: {class_key(str(name)) for name in np.unique(np.asarray(part.labels))}
        for split, part in parts.items()
        if part.class_folders and split in written.split_sizes and written.has_classes(split)
    }
    every = set().union(*classes.values())
    if short := [split for split, own in classes.items() if own != every]:
        return [
            f"Some classes are missing from {listing(short)}, "
            "so `ImageFolder` numbers the classes differently in different splits."
        ]
    return []


def _yolo(written: Dataset, stock: Inventory) -> list[str]:
    configs = stock.claimed.get("yolo", [])
    if not configs:
        return []
    config = min(configs, key=lambda path: not posixpath.basename(path).startswith("data."))
    text = f"Give Ultralytics the absolute path of `{config}` as `data=`."
    if "val" not in written.split_names:
        text += (
            " It requires a `val:` entry, which this dataset lacks: add one for the images to validate on."
        )
    return [text]


def _coco(written: Dataset, stock: Inventory) -> list[str]:
    paths = stock.claimed["coco"]
    return [
        "With pycocotools, by annotation file:",
        _code(
            "from pycocotools.coco import COCO\n",
            f"files = {json.dumps(paths, indent=4, ensure_ascii=False)}",
            "splits = {file: COCO(file) for file in files}",
        ),
    ]


def _voc(written: Dataset, stock: Inventory) -> list[str]:
    """torchvision knows one place for the tree, JPEG files alone, and a test split only in 2007."""
    tree, found, _ = stock.images[0].rpartition("JPEGImages/")
    lists = {found.path for found in stock.lists}
    names = [
        name for name in ("train", "val", "trainval", "test") if f"{tree}ImageSets/Main/{name}.txt" in lists
    ]
    if not found or not names or not all(path.endswith(".jpg") for path in stock.images):
        return []
    return [
        "With torchvision, which wants the tree under the name `VOCdevkit/VOC2007`:",
        _code(
            "import tempfile",
            "from pathlib import Path\n",
            "from torchvision.datasets import VOCDetection\n",
            "root = Path(tempfile.mkdtemp())",
            '(root / "VOCdevkit").mkdir()',
            f'(root / "VOCdevkit/VOC2007").symlink_to(Path({json.dumps(tree.rstrip("/") or ".")}).resolve())',
            f'splits = {{name: VOCDetection(root, "2007", name) for name in {json.dumps(names)}}}',
        ),
    ]


_ONE_FILE_A_SPLIT = {"npz": ("numpy", "load"), "mat": ("scipy.io", "loadmat")}
_FOR_ANNOTATIONS: dict[str | None, Callable[[Dataset, Inventory], list[str]]] = {
    "yolo": _yolo,
    "coco": _coco,
    "voc": _voc,
}
