"""How far samples, and real images in their place, lie from the nearest train image in the features."""

from dataclasses import dataclass, field

import numpy as np
import torch

from mismatch_audit.evaluate.samples.sets import Real, SampleSet
from mismatch_audit.runtime.devices import falls_back_to_cpu, without_tf32
from mismatch_audit.stats.neighbours import nearest
from mismatch_audit.stats.subsets import PAPER_SIZE

_BESIDE_A_TEST_SPLIT = 2000  # train images that are held out in turn


@dataclass(frozen=True)
class Distances:
    samples: np.ndarray
    neighbours: np.ndarray  # by sample: the place of its nearest train image
    test: np.ndarray  # empty without a test split
    train: np.ndarray  # of some train images, each from those outside its group


@dataclass(frozen=True)
class NearestInTrain:
    real: Real
    _of_real: list[np.ndarray] = field(default_factory=list)  # the same for every sample set

    @falls_back_to_cpu
    def of(self, samples: SampleSet, device: torch.device) -> Distances:
        real = self.real
        train = torch.as_tensor(real.features(real.train), device=device)

        def found(
            rows: np.ndarray | torch.Tensor, groups: tuple[np.ndarray, np.ndarray] | None = None
        ) -> list[np.ndarray]:
            with without_tf32():
                return [
                    each[:, 0].cpu().numpy()
                    for each in nearest(torch.as_tensor(rows, device=device), train, 1, groups)
                ]

        if not self._of_real:
            groups = real.train if real.train_groups is None else real.train_groups
            most = _BESIDE_A_TEST_SPLIT if len(real.test) else PAPER_SIZE
            some = np.arange(0, len(train), max(1, len(train) // most))
            test = found(real.features(real.test))[0] if len(real.test) else np.empty(0)
            self._of_real.extend([test, found(train[some], (groups[some], groups))[0]])
        return Distances(*found(samples.features(samples.rows)), *self._of_real)
