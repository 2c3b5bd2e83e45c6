"""Numbers that label images, such as an age or the share of a mask that is road."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse

_FEWEST_BINS, _MOST_BINS, _BINS_IN_ALL = 4, 20, 100
_FEWEST_A_BIN = 10  # images


@dataclass(frozen=True)
class Quantities:
    names: tuple[str, ...]
    values: np.ndarray  # (images, names); NaN where an image has none
    n_targets: int  # the first columns are continuous targets, and the others shares of mask pixels

    def of(self, images: np.ndarray) -> "Quantities":
        return replace(self, values=self.values[images])

    def binned(self) -> scipy.sparse.csr_array:
        """(images, bins): 1 in each quantity's bin of like values. A split that balances these balances them."""
        most = int(np.clip(_BINS_IN_ALL // len(self.names), _FEWEST_BINS, _MOST_BINS))
        columns = []
        for column, values in enumerate(self.values.T):
            # A class that few masks show is binned among those.
            images = np.flatnonzero(np.isfinite(values) if column < self.n_targets else values > 0)
            count = int(np.clip(len(images) // _FEWEST_A_BIN, 1, most))
            cuts = np.quantile(values[images], np.arange(1, count) / count) if len(images) else []
            cells = images, np.searchsorted(cuts, values[images])
            columns.append(scipy.sparse.csr_array((np.ones(len(images)), cells), (len(values), count)))
        return scipy.sparse.hstack(columns, "csr")
