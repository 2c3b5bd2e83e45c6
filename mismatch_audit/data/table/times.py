"""When each image was taken: from a column of dates or numbers, or from the files' EXIF tags."""

import re
from contextlib import suppress

import numpy as np

from mismatch_audit.data.ids import NO_ID
from mismatch_audit.data.images.decode import Encoded
from mismatch_audit.data.images.sets import ImageSet, Stored
from mismatch_audit.data.names import words
from mismatch_audit.data.table.columns import column_listing, column_named, text_column
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.data.table.dates import date_readings, has_its_year_last, seconds_of
from mismatch_audit.runtime.errors import AuditError, forgiving
from mismatch_audit.runtime.progress import track

EXIF = "exif"  # for --by-time, in the place of a column
_SCREENED = 32  # images or cells, of which some must hold a time before all are read
_NO_TIME = ("", "NA", "NaT", "None", "0000:00:00 00:00:00", "0000-00-00 00:00:00", "0000-00-00", *NO_ID)
_CLOCK_TIME = re.compile(r"\d[-/.:]\d.*[ T]\d\d?:\d\d")
_TIME_WORDS = {"time", "timestamp", "datetime", "epoch", "utc", "ts", "captured", "taken"}
_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_EPOCH_2001 = 1e9  # seconds


def times_of(dataset: Dataset, column: str) -> np.ndarray:
    """By row, as numbers in the order of time. NaN where it is missing."""
    parts = dataset.origin.parts
    if any(column_named(part, column) for part in parts.values()):
        cells = [text_column(part, column, split) for split, part in parts.items()]
        return parsed_times(np.concatenate(cells)[dataset.stored_rows], column)
    if column.lower() == EXIF:
        return exif_seconds(dataset.images)
    raise AuditError(
        f"--by-time '{column}' is not a column (there are: {column_listing(parts)}).\n"
        f"For the times in the photos' own tags, pass --by-time {EXIF}"
    )


def parsed_times(cells: np.ndarray, column: str, *, any_order: bool = False) -> np.ndarray:
    """Dates as seconds, and numbers as they are. `any_order` accepts dates whose day and month could be swapped."""
    cells = np.char.strip(cells)
    filled = ~np.isin(cells, _NO_TIME)
    distinct, places = np.unique(cells[filled], return_inverse=True)
    texts, times = distinct.tolist(), np.full(len(cells), np.nan)
    if not texts:
        return times
    # Numbers with a decimal point or comma, or with commas between thousands; or else dates.
    readings = [_numbers([text.replace(",", ".") for text in texts])]
    readings.append(
        _numbers([text.replace(",", "") if _THOUSANDS.fullmatch(text) else text for text in texts])
    )
    if all(np.isnan(reading).any() for reading in readings):
        readings += date_readings(texts)
    whole = [reading for reading in readings if not np.isnan(reading).any()]
    if not whole:
        odd = texts[int(np.isnan(min(readings, key=lambda reading: np.isnan(reading).sum())).argmax())]
        raise AuditError(
            f"In {column}, '{odd}' is no time, or not written like the others.\n"
            "Write all of them as numbers, or like 2024-05-31 14:30:00."
        )
    differ = any((np.argsort(each) != np.argsort(whole[0])).any() for each in whole[1:])
    if not any_order and (differ or all(map(has_its_year_last, texts))):
        raise AuditError(
            f"In {column}, times such as '{texts[0]}' can be read in two ways, as with the day or the month first.\n"
            "Write them as plain numbers, or like 2024-05-31 14:30:00."
        )
    times[filled] = whole[0][places]
    return times


def _numbers(texts: list[str]) -> np.ndarray:
    return np.array([float(text) if _NUMBER.fullmatch(text) else np.nan for text in texts])


def clock_seconds(column: str, cells: np.ndarray) -> np.ndarray | None:
    """The column as seconds, if it holds dates with a time of day, or Unix times under a name that says so."""
    some = cells[cells != ""][:_SCREENED].tolist()
    is_dated = any(map(_CLOCK_TIME.search, some))
    if not is_dated and not (some and _TIME_WORDS & set(words(column))):
        return None
    with suppress(AuditError):
        times = parsed_times(cells, column, any_order=True)
        if is_dated:
            return times
        if not np.isnan(times).all() and (usual := np.nanmedian(times)) >= _EPOCH_2001:
            return times / 1000 ** (np.log10(usual / _EPOCH_2001) // 3)  # from milliseconds and finer
    return None


def exif_seconds(images: ImageSet) -> np.ndarray:
    """By row; NaN where a file has none. Only the headers are read."""

    def tag(item: Stored) -> str:
        with forgiving(True):
            return item.taken_at() if isinstance(item, Encoded) else ""
        return ""

    tags = [""] * len(images)
    with track("Reading EXIF times", len(images)) as advance:
        for chunk in images.scan(tag):
            for row, text in chunk:
                tags[row] = text
            advance(len(chunk))
    return np.array([seconds_of(tag, "%Y:%m:%d %H:%M:%S") for tag in tags])


def has_exif_times(images: ImageSet) -> bool:
    rows = np.unique(np.linspace(0, len(images) - 1, _SCREENED).astype(np.int64))
    return not np.isnan(exif_seconds(images.take(rows))).all()
