"""LOADING.md: how to train on a dataset that we wrote."""

from collections.abc import Mapping

_TORCH = """\
In PyTorch, with mismatch-audit installed:

```python
from mismatch_audit import load_dataset, torch_dataset

dataset = load_dataset("."{options})  # the path of this folder
splits = {{name: torch_dataset(dataset, name) for name in dataset.split_sizes}}
```

Each is a torch `Dataset` of (RGB tensor in 0..1, class number). Pass `transform=` as you would to torchvision.
"""

_AS_THE_SOURCE = (
    "It has the layout of its source, annotations included. Give this folder to the same training code."
)
_OTHERWISE = {
    "mat": (
        "**Do not open a remix of SVHN with `torchvision.datasets.SVHN`.** That class accepts only the official files: "
        "it calls these corrupt, and with `download=True` it overwrites them.\n\n"
        "Without mismatch-audit, `scipy.io.loadmat` reads each file. Images are along the last axis, and SVHN's "
        "digit 0 keeps its stored label, 10."
    ),
    "folders": "Without mismatch-audit, give a split's folder of classes to `torchvision.datasets.ImageFolder`.",
    "npz": "Without mismatch-audit, `numpy.load` reads each file.",
    "npy": "Without mismatch-audit, `numpy.load` reads each file.",
    "parquet": 'Without mismatch-audit, Hugging Face\'s `datasets.load_dataset("parquet", data_dir=".")` reads it.',
    "arrow": 'Without mismatch-audit, Hugging Face\'s `datasets.load_from_disk(".")` reads it.',
    "list": (
        "This folder holds no images. `assignment.csv` gives the split or fold of each image of the source, "
        "which must stay where it is."
    ),
}


def loading_guide(format: str, read_with: Mapping[str, object], *, annotated: bool) -> str:
    """`read_with` holds the options that opening it takes. `annotated` means boxes, masks or several labels."""
    torch = _TORCH.format(options="".join(f", {name}={value!r}" for name, value in read_with.items()))
    if annotated and format != "list":
        body = [_AS_THE_SOURCE, f"The images alone load as follows. {torch}"]
    else:
        body = [torch, _OTHERWISE.get(format, "It has the layout of its source, so the same code reads it.")]
    ending = (
        "`manifest.json` says how it was made. Any audit of this folder says if its files have changed since."
    )
    return "\n\n".join(part.strip() for part in ["# Loading this dataset", *body, ending]) + "\n"
