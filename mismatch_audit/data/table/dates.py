"""Dates and times of day, in the spellings that cameras, databases and spreadsheets write.

Such as `2024-05-31 14:30:00`, `20240531_143000`, `31.05.24` or `May 31, 2024 2:30 PM`. A zone is an offset or `UTC`.
"""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

_WITHOUT_COLONS = re.compile(r"^(\d{4}\D?\d\d\D?\d\d)[-_ T]?(\d\d)[-._]?(\d\d)[-._]?(\d\d)")
_CLOCK = re.compile(
    r"(?i)(?:^|[ T_])(?P<hours>[01]?\d|2[0-4]):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-6]\d(?:[.,]\d+)?))?(?![\d:])"
    r"\s*(?P<half>[ap]m)?\s*(?:Z|UTC|GMT)?(?:(?P<sign>[-+])(?P<ahead>\d\d?):?(?P<more>\d\d)?(?!\d))?"
)
_WEEKDAYS = {"mon", "tue", "wed", "thu", "fri", "sat", "sun"}
# Of a date's numbers and the first three letters of its month, with one space between them.
_LAYOUTS = (
    *("", "%Y %m %d", "%Y%m%d", "%Y %m", "%m %Y"),
    *("%m %d %Y", "%d %m %Y", "%m %d %y", "%d %m %y"),
    *("%b %d %Y", "%d %b %Y", "%d %b %y", "%Y %b %d", "%b %Y"),
)
_SHORT_YEAR_FIRST = "%y %m %d"
_YEAR_LAST = re.compile(r"\d{4}(19|20)\d\d")


def date_readings(texts: Sequence[str]) -> list[np.ndarray]:
    """Unix times, once for each layout that fits the first text. NaN where it does not fit. No zone means UTC."""
    dates, clocks = zip(*map(_date_and_clock, texts), strict=True)

    def reading(layout: str) -> np.ndarray:
        midnights = {date: seconds_of(date, layout) for date in set(dates)}
        return np.array([midnights[date] for date in dates]) + clocks

    readings = [reading(layout) for layout in _LAYOUTS if not np.isnan(seconds_of(dates[0], layout))]
    if not np.isnan(seconds_of(dates[0], _SHORT_YEAR_FIRST)):
        # Most dates with a short year also fit this way round, but days read as years spread over decades.
        year_first = reading(_SHORT_YEAR_FIRST)
        readings += [] if any(np.ptp(each) <= np.ptp(year_first) for each in readings) else [year_first]
    return readings


def has_its_year_last(number: str) -> bool:
    """As 31052024 has, which is no number in the order of time."""
    return bool(_YEAR_LAST.fullmatch(number)) and any(
        not np.isnan(seconds_of(number, layout)) for layout in ("%d%m%Y", "%m%d%Y")
    )


def _date_and_clock(text: str) -> tuple[str, float]:
    """The date as the layouts have it, and the seconds since its midnight in UTC."""
    text, seconds = _WITHOUT_COLONS.sub(r"\1 \2:\3:\4", text), 0.0
    if clock := _CLOCK.search(text):
        hours = int(clock["hours"])
        if clock["half"]:
            hours = hours % 12 + 12 * (clock["half"].lower() == "pm")
        seconds = (
            3600 * hours + 60 * int(clock["minutes"]) + float((clock["seconds"] or "0").replace(",", "."))
        )
        if clock["sign"]:
            seconds -= int(f"{clock['sign']}60") * (60 * int(clock["ahead"]) + int(clock["more"] or 0))
        text = f"{text[: clock.start()]} {text[clock.end() :]}"
    parts = (word[:3] if word.isalpha() else word for word in re.findall(r"\d+|[^-/.:,_\s\d]+", text.lower()))
    return " ".join(part for part in parts if part not in _WEEKDAYS), seconds


def seconds_of(date: str, layout: str) -> float:
    """The Unix time, or NaN if it is not written so."""
    try:
        return datetime.strptime(date, layout).replace(tzinfo=UTC).timestamp()
    except ValueError:
        return np.nan
