"""The five-split table as a careful user of torch-fidelity would compute it: its cache extracts no subset twice.

python -m benchmarks.fidelity_script FOLDER WEIGHTS SIZE DEVICE, where FOLDER holds train.npz and test.npz.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import Dataset
from torch_fidelity import calculate_metrics


class Images(Dataset):
    def __init__(self, images: np.ndarray) -> None:
        self.images = torch.tensor(images).permute(0, 3, 1, 2).expand(-1, 3, -1, -1)

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, row: int) -> torch.Tensor:
        return self.images[row]


def main(folder: str, weights: str, size: str, device: str) -> None:
    train, test = (np.load(Path(folder) / f"{side}.npz")["images"] for side in ("train", "test"))
    rng, count = np.random.default_rng(0), int(size)
    with tempfile.TemporaryDirectory() as cache:
        for split in range(5):
            shuffled = rng.permutation(train)
            for other in (shuffled[:count], rng.permutation(test)[:count]):
                found = calculate_metrics(
                    input1=Images(shuffled[-count:]),
                    input1_cache_name=f"reference{split}",
                    input2=Images(other),
                    fid=True,
                    feature_extractor_weights_path=weights,
                    cuda=device.startswith("cuda"),
                    cache_root=cache,
                    verbose=False,
                )
                print(split, found)


if __name__ == "__main__":
    main(*sys.argv[1:])
