"""Audit two torch Datasets. Here the test images went through a blur that the train images did not.

python examples/torch_dataset.py
"""

import torch
from sklearn.datasets import load_digits
from torch.utils.data import Dataset, TensorDataset, random_split
from torchvision.transforms.functional import gaussian_blur

from mismatch_audit import audit_fid


class Blurred(Dataset):
    def __init__(self, source: Dataset) -> None:
        self.source = source

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, row: int) -> tuple[torch.Tensor, torch.Tensor]:
        image, label = self.source[row]
        return gaussian_blur(image, 3, sigma=0.5), label


def main() -> None:
    digits = load_digits()
    images = torch.tensor(digits.images[:, None] / 16, dtype=torch.float32)  # CHW in 0..1, as ToTensor gives
    whole = TensorDataset(images, torch.tensor(digits.target))
    train, test = random_split(whole, [0.7, 0.3], torch.Generator().manual_seed(0))
    for name, held_out in (("as split", test), ("blurred", Blurred(test))):
        [found] = audit_fid(train=train, test=held_out, extractor="pixels").results
        print(f"{name}: mismatch {found['mismatch']}, p = {found['p_value']:.4f}, ratio {found['ratio']:.2f}")


if __name__ == "__main__":
    main()
