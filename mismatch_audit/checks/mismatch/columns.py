"""The dataset's own account of a mismatch: the site, video or year that test has much more of than train."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mismatch_audit.checks.mismatch.keys import ColumnEffect
from mismatch_audit.copies.related import other_columns, suggestions_for
from mismatch_audit.core.draws import Draw
from mismatch_audit.data.names import names_groups, split_word
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.stats.columns import excesses

_VALUES_KEPT = 5  # of each column


@dataclass(frozen=True)
class _Column:
    name: str
    rows: np.ndarray  # of the dataset
    values: np.ndarray
    in_names: bool = False
    names_groups: bool = False


def column_effects(draw: Draw, measurements: Measurements, alpha: float) -> list[ColumnEffect]:
    """The values that test has more of than chance explains, the largest excess first."""
    pair, columns = draw.pair, list(_columns(draw, measurements))
    found: list[ColumnEffect] = []
    for column in columns:
        groups = None if pair.dataset.groups is None else pair.dataset.groups[column.rows]
        in_test = np.isin(column.rows, pair.query_rows)
        for each in excesses(column.values, in_test, groups, are_names=column.names_groups)[:_VALUES_KEPT]:
            if (p_value := each.p_value * len(columns)) <= alpha:
                found.append(
                    {
                        "column": column.name,
                        "value": each.value,
                        "train": each.train,
                        "test": each.test,
                        "n_test": int(in_test.sum()),
                        "in_names": column.in_names,
                        "p_value": p_value,
                    }
                )
    # The groups may be one of the columns under another name.
    distinct = {(each["value"], each["train"], each["test"]): each for each in reversed(found)}
    return sorted(distinct.values(), key=lambda each: each["train"] - each["test"])


def _columns(draw: Draw, measurements: Measurements) -> Iterator[_Column]:
    dataset, rows = draw.pair.dataset, draw.pair.rows
    for name, values in other_columns(dataset).items():
        distinct = np.unique(values[rows])
        is_id = len(distinct) == len(rows) and not any("." in value for value in distinct[:100])
        names_the_splits = all(map(split_word, distinct[:3]))
        if not is_id and not names_the_splits:
            yield _Column(name, rows, values[rows], names_groups=names_groups(name))
    if (grouping := dataset.grouping) is not None:
        names = grouping.names[grouping.numbers[rows]]
        if len(grouping.names) < len(dataset) / 2 and (names != "").all():
            yield _Column("group", rows, names, names_groups=True)
    drawn = draw.at_random
    for suggestion in suggestions_for(dataset.take(drawn), measurements.take(drawn)):
        if suggestion.names is not None:
            yield _Column(suggestion.description, drawn, suggestion.names, not suggestion.is_column, True)
