"""The cues that should be irrelevant to an image's class, and how each is put in words."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from mismatch_audit.copies.related import other_columns
from mismatch_audit.core.audit import Audit
from mismatch_audit.data.names import names_groups, split_word, words
from mismatch_audit.measure.packaging import file_format, looks
from mismatch_audit.stats.labels.cues import levels_of
from mismatch_audit.stats.numbering import codes

# In the name of a column that says where, when or how an image was made.
_ORIGIN_WORDS = {
    *(
        "site",
        "hospital",
        "clinic",
        "centre",
        "center",
        "institution",
        "institute",
        "lab",
        "laboratory",
        "cohort",
    ),
    *(
        "source",
        "origin",
        "dataset",
        "domain",
        "location",
        "country",
        "city",
        "station",
        "website",
        "provider",
    ),
    *("scanner", "camera", "device", "sensor", "machine", "microscope", "manufacturer", "vendor", "phone"),
    *("batch", "plate", "session", "protocol", "stain", "photographer", "operator", "annotator", "author"),
    *("date", "year", "month", "day", "time", "timestamp", "license", "licence"),
}
_MOST_COLUMNS = 20
_MANY_NUMBERS = 20  # a column with more distinct numbers is a measurement, and no code


@dataclass(frozen=True)
class Cue:
    name: str  # completes "... alone predicts the class"
    values: np.ndarray  # by row: floats, or text
    images_with: Callable[[str], str]  # from a value, or a bound such as "over 5", to "images of over 5 px"
    is_irrelevant: bool = True  # a column of unknown meaning may belong to the subject

    def telling_rows(self, in_class: np.ndarray) -> tuple[str, np.ndarray]:
        """The value or bound that most sets the class apart: its words, and the rows that have it."""
        levels, conditions = levels_of(self.values), dict[str, np.ndarray]()
        for level in np.unique(levels):
            own, has = np.unique(self.values[levels == level]), levels == level
            if own.dtype.kind != "f":
                conditions |= {str(own[0]): has} if len(own) == 1 else {}
            elif np.isnan(own[0]):
                conditions[""] = has
            else:
                low, high = _spelled(own[0]), _spelled(own[-1])
                conditions.setdefault(low if low == high else f"{low} to {high}", has)
                conditions[f"{low} or more"], conditions[f"at most {high}"] = (
                    self.values >= own[0],
                    self.values <= own[-1],
                )
        text = max(
            conditions,
            key=lambda text: conditions[text][in_class].mean() - conditions[text][~in_class].mean(),
        )
        return self.images_with(text), conditions[text]


def _spelled(value: float) -> str:
    return f"{value:.10g}"


def names_an_origin(column: str) -> bool:
    own = {word.removesuffix("s") for word in words(column)}
    return bool(own & _ORIGIN_WORDS) and own.isdisjoint({"x", "y", "label", "clas"})


def cues_of(audit: Audit, rows: np.ndarray, labels: np.ndarray) -> list[Cue]:
    """Those that vary among these rows, whose classes are `labels`."""
    every = [*_image_cues(audit, rows), *_column_cues(audit, rows, labels)]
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
            lambda text: f"JPEGs of quality {text}" if text else "other files than JPEGs",
        )

    grey, borders = looks(audit.measurements, rows)
    yield Cue("grey against colour", np.where(grey, "grey", "colour"), "{} images".format)
    yield Cue(
        "a border",
        borders,
        lambda colour: f"images with a {colour} border" if colour else "images without a border",
    )


def _column_cues(audit: Audit, rows: np.ndarray, labels: np.ndarray) -> Iterator[Cue]:
    columns = {name: values[rows] for name, values in other_columns(audit.dataset).items()}
    grouping = audit.dataset.grouping
    if grouping is not None and grouping.source not in columns and names_an_origin(grouping.source):
        columns[grouping.source] = grouping.names[grouping.numbers[rows]]
    usable = [
        name for name, values in columns.items() if names_an_origin(name) or _says_more(name, values, labels)
    ]
    for name in sorted(usable, key=lambda name: not names_an_origin(name))[:_MOST_COLUMNS]:
        yield _column_cue(name, columns[name])


def _says_more(name: str, values: np.ndarray, labels: np.ndarray) -> bool:
    """Not for a column of names or splits, nor for the class itself in other words, or a finer or coarser one."""
    distinct = np.unique(values)
    if names_groups(name) or all(map(split_word, distinct[:3])):
        return False
    combinations = len(np.unique(codes(values) * (labels.max() + 1) + labels))
    return combinations > max(len(distinct), labels.max() + 1)


def _as_numbers(values: np.ndarray) -> np.ndarray:
    with suppress(ValueError):
        if len(np.unique(values)) > _MANY_NUMBERS:
            return np.where(values == "", "nan", values).astype(float)
    return values


def _column_cue(name: str, values: np.ndarray) -> Cue:
    def images_with(value: str) -> str:
        return f"images whose {name} is {value}" if value else f"images with no {name}"

    return Cue(f"the column {name}", _as_numbers(values), images_with, names_an_origin(name))
