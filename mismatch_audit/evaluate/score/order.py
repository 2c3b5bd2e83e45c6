"""Predictions without file names: which order they were read in, and whether another fits far better."""

import posixpath
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.stats

from mismatch_audit.data.table.dataset import UNLABELLED
from mismatch_audit.data.table.orders import IMAGE_FOLDER, ROWS, class_order, orders_of
from mismatch_audit.data.table.predictions import Predictions, Reading, read_predictions
from mismatch_audit.runtime.errors import AuditError

_LEAST_GAIN = 0.05  # in accuracy
_ALPHA = 0.001  # for each other order, and only a model that is no better than chance runs this risk
_NAMES_SHOWN = 3


def order_note(how: Reading, split: str) -> str:
    orders = orders_of(how.dataset, split)
    order = orders[how.order or ROWS]
    note = f"Predictions without file names were read in {order.words}"
    if len(orders) == 1:
        return f"{note}."
    names = [posixpath.basename(name) for name in how.dataset.images.take(order.rows[:_NAMES_SHOWN]).names()]
    return f"{note} ({', '.join(names)}, ...)" + ("." if how.order else "; --order changes that.")


def check_order(given: Any, read: Predictions, how: Reading, split: str) -> None:
    """Refuse predictions that score far better in another usual order, unless the user chose theirs."""
    labels, classes = how.dataset.labels, how.dataset.class_names
    if read.names_files or how.order or how.value or labels is None:
        return

    def right(each: Predictions) -> np.ndarray:
        return each.values == labels[each.rows]

    orders, others = orders_of(how.dataset, split), {}
    tried = [(orders[ROWS].rows.tobytes(), class_order(classes, ROWS).tobytes())]
    for name, order in orders.items():
        if (meaning := (order.rows.tobytes(), class_order(classes, name).tobytes())) not in tried:
            tried.append(meaning)
            with suppress(AuditError):
                others[name] = read_predictions(given, read.name, replace(how, order=name))
    best = max(others, key=lambda name: right(others[name]).sum(), default=None)
    if best is None or not _far_better(right(others[best]), right(read)):
        return
    ours, theirs = (right(each)[labels[each.rows] != UNLABELLED].mean() for each in (read, others[best]))
    indices = ", with its class indices" if best == IMAGE_FOLDER else ""
    # With classes of one size, ImageFolder's order and indices score just as the natural ones do.
    tied = [name for name in others if right(others[name]).sum() == right(others[best]).sum()]
    raise AuditError(
        f"The predictions of {read.name} name no files. They score {ours:.0%} in {orders[ROWS].words}, and "
        f"{theirs:.0%} in {orders[best].words}{indices}.\n"
        f"Pass --order {' or '.join(tied)}, or --order {ROWS} if the first is right."
    )


def _far_better(other: np.ndarray, own: np.ndarray) -> bool:
    """By a sign test on the predictions that only one of the two orders makes right."""
    gained, lost = int((other & ~own).sum()), int((own & ~other).sum())
    p_value = scipy.stats.binom.sf(gained - 1, gained + lost, 0.5)
    return bool(gained - lost >= _LEAST_GAIN * len(own) and p_value <= _ALPHA)
