"""What a page calls a dataset, a pair of its splits and an image, and what it says of the files that were read."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import TypeVar, cast

from mismatch_audit.core.blocks import Text
from mismatch_audit.core.description import passed_over_text, sizes_text
from mismatch_audit.core.keys import (
    Contents,
    NamedImage,
    PairKeys,
    PlacedImage,
    Provenance,
    ShownImage,
    SplitNames,
)
from mismatch_audit.runtime.words import at_size, short_name, spoken

_Entry = TypeVar("_Entry", bound=SplitNames)


def pairs_of(entry: _Entry) -> list[_Entry]:
    """The entry of each pair of splits, the main pair first."""
    return [entry, *cast(list[_Entry], entry.get("others", []))]


def split_names(entry: SplitNames) -> tuple[str, str]:
    """The reference and the query."""
    return entry.get("reference") or "train", entry.get("query") or "test"


def spoken_names(entry: SplitNames) -> tuple[str, str]:
    reference, query = split_names(entry)
    return spoken(reference), spoken(query)


def pair_title(entry: PairKeys, dataset: str | None = None) -> str:
    """The dataset's name, followed by the two splits unless it has just train and test."""
    (reference, query), name = split_names(entry), dataset or short_name(entry["dataset"])
    plain = (reference, query) == ("train", "test") and len(entry.get("split_sizes", ())) <= 2
    return name if plain else f"{name}, {query} against {reference}"


def dataset_titles(datasets: Sequence[str]) -> dict[str, str]:
    """Short names, unless two datasets would get the same."""
    short = {dataset: short_name(dataset) for dataset in datasets}
    return short if len(set(short.values())) == len(short) else {dataset: dataset for dataset in datasets}


def file_suffix(entry: SplitNames) -> str:
    """For the names of a further pair's tables and figures."""
    reference, query = split_names(entry)
    return f"_{query}_in_{reference}"


def numbered_suffix(place: int) -> str:
    """For the names of the files of a result's entries: nothing for the first, then `_2`, `_3` and so on."""
    return f"_{place + 1}" if place else ""


def best_picture(image: ShownImage) -> str:
    return image.get("picture") or image["thumbnail"]


def image_path(image: NamedImage | PlacedImage) -> str:
    return image["path"] or f"row {image['index']}"


def image_name(image: NamedImage | PlacedImage) -> str:
    return PurePath(image["path"]).name if image["path"] else f"row {image['index']}"


def image_caption(image: NamedImage) -> str:
    return f"{image_name(image)}\n{image['label'] or ''}".strip()


def what_was_read(entry: Contents, name: str) -> list[Text]:
    if "split_sizes" not in entry:
        return []
    line = entry.get("description") or f"{name}: {entry['layout']}; {sizes_text(entry['split_sizes'])}."
    found = [Text(line, "read")]
    if passed_over := [each for each in entry["passed_over"] if each["reason"] != "unreadable"]:
        found.append(Text(passed_over_text(passed_over), "read"))
    return found


def opening_lines(entry: PairKeys, name: str | None = None) -> list[Text]:
    """What was read, and the notes on it."""
    notes = [Text(note, "read") for note in entry["notes"]]
    return [*what_was_read(entry, name or short_name(entry["dataset"])), *notes]


def features_note(provenance: Provenance) -> list[Text]:
    if "resolution" not in provenance:
        return []
    extractor, where = (
        provenance["options"]["extractor"],
        f"{provenance['device']} in {provenance['precision']}",
    )
    return [
        Text(
            f"The features are those of {extractor} {at_size(provenance['resolution'])}, on {where}.", "note"
        )
    ]


def modes_note(entry: Contents) -> list[Text]:
    """Nothing if every file was stored in one mode, upright."""
    modes = entry.get("modes", {})
    if len({mode for counts in modes.values() for mode in counts}) < 2:
        return []
    each = (
        f"{split}: {', '.join(f'{count:,} {mode}' for mode, count in counts.items())}"
        for split, counts in modes.items()
    )
    text = f"All images were made upright RGB. Those looked at were stored as: {'; '.join(each)}."
    return [Text(text, "note")]


def has_pairs(entry: SplitNames) -> bool:
    """Whether the dataset has two splits or more. Release 0.1.0 named none, and always had train and test."""
    return any(None not in (pair.get("reference", ""), pair.get("query", "")) for pair in pairs_of(entry))
