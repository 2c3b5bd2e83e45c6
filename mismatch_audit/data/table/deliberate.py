"""Whether two splits seem to differ on purpose. Reshuffling those would destroy what the dataset was made to test."""

from contextlib import suppress

import numpy as np

from mismatch_audit.data.names import split_word, words
from mismatch_audit.data.table.columns import whole_column
from mismatch_audit.data.table.comparison import Comparison
from mismatch_audit.runtime.errors import AuditError

_SITE_WORDS = {
    "site",
    "hospital",
    "center",
    "centre",
    "clinic",
    "domain",
    "source",
    "scanner",
    "camera",
    "country",
    "region",
    "location",
    "year",
}
_SHIFT_WORDS = {"ood", "shifted", "corrupted", "external", "unseen", "novel"}
_MOST_SITES = 10  # with more, they are groups


def why_deliberate(pair: Comparison) -> str | None:
    dataset = pair.dataset
    if dataset.split_by and split_word(pair.reference) != "train":
        return f"they are values of {dataset.split_by}"
    if _SHIFT_WORDS & set(words(pair.query)):
        return f"{pair.query} is named as a shifted test"
    labels = pair.labels
    if labels is not None and not len(np.intersect1d(labels[pair.reference_rows], labels[pair.query_rows])):
        return "they share no class"
    parts = dataset.origin.parts
    first = next(iter(parts.values()))
    for name in (first.keys.get(key, key) for key in first.columns):
        if _SITE_WORDS & set(words(name)):
            with suppress(AuditError):  # not in every split
                values = whole_column(parts, name)[dataset.stored_rows]
                reference, query = set(values[pair.reference_rows]), set(values[pair.query_rows])
                if reference.isdisjoint(query) and len(query) <= _MOST_SITES:
                    return f"they share no {name}"
    return None
