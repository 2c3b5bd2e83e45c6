from datetime import UTC, datetime

import numpy as np
import pytest

from mismatch_audit.data.table.times import clock_seconds, parsed_times
from mismatch_audit.runtime.errors import AuditError


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-28 23:00:00", "2024-02-29T00:00", " 2024-02-29 03:00:00+02:00"],
        ["2024:02:28 23:00:00", "2024:02:29 00:00:00", "2024:02:29 01:00:00"],
        ["28.02.2024 23:00", "29.02.2024 00:00", "29.02.2024 01:00"],
        ["2/28/2024 11:00 PM", "2/29/2024 12:00 AM", "2/29/2024 1:00 AM"],
        ["2/28/24 23:00", "2/29/24 0:00", "2/29/24 1:00"],
        ["28.02.24 23:00", "29.02.24 0:00:00.000", "29.02.24 01:00"],
        ["2024-02-28 11:00 PM", "2024-02-29 00:00:00 UTC", "2024/2/28 19:30 -0530"],
        ["1709161200000", "1709164800000", "1709168400000"],
    ],
)
def test_each_spelling_gives_the_same_seconds(cells):
    seconds = clock_seconds("timestamp", np.array([*cells, "", "N/A"]))
    assert np.array_equal(seconds, [1709161200, 1709164800, 1709168400, np.nan, np.nan], equal_nan=True)


@pytest.mark.parametrize(
    "layout",
    [
        "%Y%m%d_%H%M%S",
        "%Y-%m-%d_%H-%M-%S",
        "%d-%b-%y %X",
        "%B %d, %Y %I:%M:%S %p",
        "%a, %d %b %Y %X %z",
        "%c",
    ],
)
def test_dates_are_read_back_as_they_were_written(layout):
    seconds = np.random.default_rng(0).integers(1.6e9, 1.7e9, 100).tolist()
    cells = [datetime.fromtimestamp(each, UTC).strftime(layout) for each in seconds]
    assert parsed_times(np.array(cells), "when").tolist() == seconds


def test_numbers_go_by_their_value():
    assert parsed_times(np.array(["10", "9", "9,5"]), "frame").tolist() == [10, 9, 9.5]
    assert clock_seconds("exposure_time", np.array(["10", "9"])) is None


@pytest.mark.parametrize(
    ("cells", "phrase"),
    [
        (["01/02/2024", "02/01/2024"], "two ways"),
        (["24/05/31", "24/06/01", "23/12/15"], "two ways"),
        (["31052024", "01062024"], "two ways"),
        (["2024-01-02 10:00 CET"], "is no time"),
        (["999", "1,200"], "two ways"),
        (["2024-01-02", "yesterday"], "'yesterday' is no time"),
        (["1", "2", "three"], "'three' is no time"),
    ],
)
def test_a_doubtful_order_is_refused(cells, phrase):
    with pytest.raises(AuditError, match=phrase):
        parsed_times(np.array(cells), "when")
