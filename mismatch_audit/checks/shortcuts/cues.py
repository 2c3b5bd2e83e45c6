"""The cues that should be irrelevant to an image's class, and how each is put in words.

Colour and texture are never cues, since they may be the subject. A column that only restates the class is none either.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np

from mismatch_audit.copies.related import other_columns
from mismatch_audit.core.audit import Audit
from mismatch_audit.data.names import class_key, names_groups, split_word, words
from mismatch_audit.data.table.times import parsed_times
from mismatch_audit.measure.packaging import file_format, looks
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.stats.labels.cues import levels_of
from mismatch_audit.stats.numbering import codes

# In the name of a column that says where, when or how an image was made.
_ORIGIN = re.compile(
    "site|hospital|clinic|centre|center|institution|institute|lab|laboratory|cohort|source|origin|dataset|domain"
    "|location|country|city|station|website|provider|scanner|camera|device|sensor|machine|microscope|manufacturer"
    "|vendor|phone|batch|plate|session|protocol|stain|photographer|operator|annotator|author"
    "|date|year|month|day|time|timestamp|license|licence"
)
# With one of these it is of the subject after all, as center_x, anatom_site and age_years are.
_SUBJECT = re.compile(
    "x|y|label|clas|category|anatom.*|body|lesion|tumou?r|biopsy|age|survival|follow.*|duration|since|until|to"
)
NO_JPEGS = "other files than JPEGs"
_RESTATED = 0.9  # the share of a column's cells that are their image's class name
_MOST_COLUMNS, _MOST_TEXTS = 20, 100
_DATE = re.compile(r"\d{4}[-/:]\d|\d[-/.]\d\d?[-/.]\d")
_DAY = 86_400  # seconds
_MANY_NUMBERS = 20  # a column with more distinct numbers is a measurement, and no code


@dataclass(frozen=True)
class Cue:
    name: str  # completes "... alone predicts the class"
    values: np.ndarray  # by row: floats, or text
    images_with: Callable[[str], str]  # from a value, or a bound such as "over 5", to "images of over 5 px"
    is_irrelevant: bool = True  # a column of unknown meaning may belong to the subject
    spelled: Callable[[float], str] = "{:.10g}".format

    def telling_rows(self, in_class: np.ndarray) -> tuple[str, np.ndarray]:
        """The value or bound that most sets the class apart: its words, and the rows that have it."""

        def lead(has: np.ndarray) -> float:
            return float(has[in_class].mean() - has[~in_class].mean())

        conditions = self._ranges() if self.values.dtype.kind == "f" else self._choices(lead)
        text = max(conditions, key=lambda text: lead(conditions[text]))
        return self.images_with(text), conditions[text]

    def _choices(self, lead: Callable[[np.ndarray], float]) -> dict[str, np.ndarray]:
        """Each text, and all that lean to the class together where they say much more than the best of them."""
        distinct, counts = np.unique(self.values, return_counts=True)
        commonest = distinct[np.argsort(-counts, kind="stable")[:_MOST_TEXTS]].tolist()
        conditions = {str(text): self.values == text for text in commonest}
        leads = {text: lead(has) for text, has in conditions.items()}
        leaning = sorted((text for text in leads if text and leads[text] > 0), key=lambda text: -leads[text])
        if len(leaning) > 1 and sum(leads[text] for text in leaning) > 1.5 * max(leads.values()):
            names = leaning if len(leaning) <= 3 else [*leaning[:2], f"one of {len(leaning) - 2} more"]
            conditions[f"{', '.join(names[:-1])} or {names[-1]}"] = np.isin(self.values, leaning)
        return conditions

    def _ranges(self) -> dict[str, np.ndarray]:
        levels, conditions = levels_of(self.values), dict[str, np.ndarray]()
        for level in np.unique(levels):
            own, has = np.unique(self.values[levels == level]), levels == level
            if np.isnan(own[0]):
                conditions[""] = has
            else:
                low, high = self.spelled(own[0]), self.spelled(own[-1])
                conditions.setdefault(low if low == high else f"{low} to {high}", has)
                conditions[f"{low} or more"] = self.values >= own[0]
                conditions[f"at most {high}"] = self.values <= own[-1]
        return conditions


def names_an_origin(column: str) -> bool:
    own = {word.removesuffix("s") for word in words(column)}
    return any(map(_ORIGIN.fullmatch, own)) and not any(map(_SUBJECT.fullmatch, own))


def cues_of(audit: Audit, rows: np.ndarray, classes: np.ndarray) -> list[Cue]:
    """Those that vary among these rows, whose classes have the names `classes`."""
    every = [*_image_cues(audit, rows), *_column_cues(audit, rows, classes)]
    return [cue for cue in every if levels_of(cue.values).any()]


def _image_cues(audit: Audit, rows: np.ndarray) -> Iterator[Cue]:
    facts = audit.measurements.facts(rows)
    width, height = facts["width"].astype(float), facts["height"].astype(float)
    yield Cue("image size", np.sqrt(width * height).round(), "images with a mean side of {} px".format)
    yield Cue("aspect", (width / height).round(2), "images with a width / height of {}".format)

    stored = dict(each for chunk in audit.dataset.images.take(rows).scan(file_format) for each in chunk)
    formats, qualities = zip(*(stored[place] for place in range(len(rows))), strict=True)
    yield Cue("file format", np.array(formats), lambda format: f"{format} files" if format else "arrays")
    quality = np.array(qualities, float)
    if len(np.unique(quality[~np.isnan(quality)])) > 1:
        yield Cue(
            "JPEG quality",
            quality,
            lambda text: f"JPEGs of quality {text}" if text else NO_JPEGS,
        )

    grey, borders = looks(audit.measurements, rows)
    yield Cue("grey against colour", np.where(grey, "grey", "colour"), "{} images".format)
    yield Cue(
        "a border",
        borders,
        lambda colour: f"images with a clear {colour} border" if colour else "images without a clear border",
    )


def _column_cues(audit: Audit, rows: np.ndarray, classes: np.ndarray) -> Iterator[Cue]:
    columns = {name: values[rows] for name, values in other_columns(audit.dataset).items()}
    grouping = audit.dataset.grouping
    if grouping is not None and grouping.source not in columns and names_an_origin(grouping.source):
        columns[grouping.source] = grouping.names[grouping.numbers[rows]]
    usable = [
        name
        for name, values in columns.items()
        if (names_an_origin(name) or _says_more(name, values, codes(classes)))
        and not _repeats(values, classes)
    ]
    for name in sorted(usable, key=lambda name: not names_an_origin(name))[:_MOST_COLUMNS]:
        yield _column_cue(name, columns[name])


def _repeats(values: np.ndarray, classes: np.ndarray) -> bool:
    """Whether its cells are the classes' own names. Numerals may as well be the numbers of sites."""
    pairs = zip(values.tolist(), classes.tolist(), strict=True)
    same = [class_key(value) == class_key(name) and not name.isdecimal() for value, name in pairs if value]
    return sum(same) >= _RESTATED * len(same)


def _says_more(name: str, values: np.ndarray, labels: np.ndarray) -> bool:
    """Not for a column of names or splits, nor for the class itself in other words, or a finer or coarser one."""
    distinct = np.unique(values)
    if names_groups(name) or all(map(split_word, distinct[:3])):
        return False
    combinations = len(np.unique(codes(values) * (labels.max() + 1) + labels))
    return combinations > max(len(distinct), labels.max() + 1)


def _column_cue(name: str, values: np.ndarray) -> Cue:
    def images_with(value: str) -> str:
        return f"images whose {name} is {value}" if value else f"images with no {name}"

    cue = Cue(f"the column {name}", values, images_with, names_an_origin(name))
    if len(np.unique(values)) <= _MANY_NUMBERS:
        return cue
    with suppress(ValueError):
        return replace(cue, values=np.where(values == "", "nan", values).astype(float))
    with suppress(AuditError):
        if _DATE.search(max(values.tolist(), key=len)):
            days = np.floor(parsed_times(values, name, any_order=True) / _DAY)
            return replace(cue, values=days, spelled=_day)
    return cue


def _day(days: float) -> str:
    return str(date(1970, 1, 1) + timedelta(days))
