"""Small pieces of the sentences that users read."""

import os
import textwrap
from collections.abc import Sequence
from pathlib import Path

_MOST_JOINED = 4


def counted(count: int, noun: str, plural: str | None = None) -> str:
    if count != 1:
        noun = plural or f"{noun}s"
    return f"{count:,} {noun}"


def duration(seconds: float) -> str:
    """In the largest unit of which there are at least two, such as "90 minutes" or "2.5 hours"."""
    for unit, length in (("year", 31_557_600), ("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if (count := seconds / length) >= 2:
            return f"{count:.2g} {unit}s" if count < 10 else f"{count:,.0f} {unit}s"
    return counted(max(1, round(seconds)), "second")


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def short_name(dataset: str) -> str:
    """A dataset's folder or file name. Splits that were given apart, as `a/train | a/test`, go by `a`."""
    paths = [Path(os.path.abspath(path)) for path in dataset.split(" | ")]  # noqa: PTH100 (a link keeps its name)
    if len(paths) == 1:
        return paths[0].name or dataset
    if paths[0].parent == paths[1].parent and os.sep in dataset:
        return paths[0].parent.name or dataset
    return " | ".join(f"{path.parent.name}/{path.name}" if os.sep in dataset else path.name for path in paths)


def extractor_name(extractor: object) -> str:
    """A function or module goes by its name in angle brackets, as results record all objects given in Python."""
    if isinstance(extractor, str):
        return extractor
    return f"<{getattr(extractor, '__name__', type(extractor).__name__).strip('<>')}>"


def at_size(side: int | None) -> str:
    """The size at which an extractor saw the images."""
    return f"at {side} px" if side else "at each image's own size"


def joined(parts: Sequence[str], rest: str = "{} more") -> str:
    """Such as "a, b and c". Of a long list, the first few, and `rest` with the number of the others."""
    if len(parts) > _MOST_JOINED:
        parts = [*parts[: _MOST_JOINED - 1], rest.format(len(parts) - _MOST_JOINED + 1)]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def spoken(split: str) -> str:
    """Its name in a sentence, where a bare number would read as a count."""
    return f"split {split}" if split.isdecimal() else split


def wrapped(line: str, width: int, indent: str = "") -> str:
    """Broken only at spaces, so that a path or a flag stays whole. `indent` starts each line after the first."""
    return textwrap.fill(
        line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
