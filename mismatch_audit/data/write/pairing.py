"""Each image of a written dataset, paired with the image of the source that it should equal."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mismatch_audit.data.table.dataset import Dataset


@dataclass(frozen=True)
class Pairing:
    source: Dataset
    rows: np.ndarray  # of the source, in their new order
    written: Dataset
    written_rows: np.ndarray  # one for each of `rows`
    folder: Path  # that holds the written dataset

    def name(self, place: int | np.integer) -> str:
        """The source's name for the image at this place of `rows`."""
        return self.source.images.name_or_row(int(self.rows[place]))
