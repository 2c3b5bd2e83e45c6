"""The kinds of image that one split has much more of: their keys, words, rows and galleries."""

from collections.abc import Iterator, Sequence

import numpy as np

from mismatch_audit.checks.mismatch.keys import ExplainEntry, KindKeys
from mismatch_audit.checks.mismatch.words import p_cell
from mismatch_audit.core.blocks import Block, Cell, Gallery, Table, Text, Tile, number
from mismatch_audit.core.draws import Judged
from mismatch_audit.core.finding import Row
from mismatch_audit.core.keys import ShownImage
from mismatch_audit.core.naming import best_picture, image_caption, image_path, split_names, spoken_names
from mismatch_audit.core.shown import place_of, shown_images
from mismatch_audit.runtime.words import capital, counted
from mismatch_audit.stats.verdict.kinds import Kind

IMAGES_SHOWN = 9  # of each split
_KINDS_SHOWN = 5
# A property that has moved this much more surely than any kind is the cause, and the kinds are only its effect.
_OUTWEIGHS = 2


def kind_keys(judged: Judged) -> list[KindKeys]:
    pair, selection = judged.draw.pair, judged.verdict.selection
    dataset, pool, rows = pair.dataset, selection.pool, judged.draw.for_verdict[selection.positions]

    def shown(places: np.ndarray, in_test: bool) -> list[ShownImage]:
        first = places[pool.in_test[places] == in_test][:IMAGES_SHOWN]
        return shown_images(dataset, judged.measurements, rows[first])

    def keys(kind: Kind, with_pictures: bool) -> KindKeys:
        in_a_class = len(pair.class_names) > 1 and np.ptp(pool.labels[kind.ranked]) == 0
        return {
            "label": dataset.class_of(rows[kind.members[0]]) if in_a_class else None,
            "split": pair.query if kind.in_test else pair.reference,
            "train": kind.shares[0],
            "test": kind.shares[1],
            "n_searched": np.bincount(pool.in_test[kind.ranked], minlength=2).tolist(),
            "z": kind.z,
            "p_value": kind.p_value,
            "images": [place_of(dataset, row) for row in rows[kind.members].tolist()],
            "most_typical": shown(kind.members, kind.in_test) if with_pictures else [],
            "nearest": shown(kind.ranked, not kind.in_test) if with_pictures else [],
        }

    return [keys(kind, place < _KINDS_SHOWN) for place, kind in enumerate(judged.verdict.kinds)]


def telling_kinds(entry: ExplainEntry) -> list[KindKeys]:
    """None where all images have changed alike, as by a blur, which moves some into parts that train lacks."""
    kinds = entry.get("kinds", [])
    surest = max((effect["z"] for effect in (*entry["properties"], *entry["traces"])), default=0)
    return kinds if kinds and surest < _OUTWEIGHS * kinds[0]["z"] else []


def _clause(kind: KindKeys, entry: ExplainEntry, like: str) -> str:
    reference, query = spoken_names(entry)
    shares = f"images like {like} are {kind['train']:.0%} of {reference} and {kind['test']:.0%} of {query}"
    if kind["label"] is not None:
        return f"in class {kind['label']}, {shares}"
    return f"among the small classes, {shares}" if sum(kind["n_searched"]) < entry["n_tested"] else shares


def kinds_sentence(kinds: Sequence[KindKeys], entry: ExplainEntry) -> str:
    example = kinds[0]["most_typical"][0]
    like = image_path(example) if example["path"] else f"row {example['index']} of {kinds[0]['split']}"
    more = f"; {counted(len(kinds) - 1, 'more kind differs', 'more kinds differ')}" if kinds[1:] else ""
    return f"{capital(_clause(kinds[0], entry, like))}{more}."


def kind_rows(entry: ExplainEntry) -> list[Row]:
    return [
        Row(image, detail=f"kind {place}: {_clause(kind, entry, 'this')}")
        for place, kind in enumerate(telling_kinds(entry), 1)
        for image in kind["images"]
    ]


def kinds_evidence(entry: ExplainEntry) -> Iterator[Block]:
    if not (kinds := telling_kinds(entry)):
        return
    names = split_names(entry)
    rows: list[list[Cell]] = [
        [
            place,
            kind["label"],
            number(kind["train"], ".0%"),
            number(kind["test"], ".0%"),
            len(kind["images"]),
            p_cell(kind["p_value"]),
        ]
        for place, kind in enumerate(kinds, 1)
    ]
    title = "Kinds of image that one split has more of"
    yield Table("kinds", title, ["kind", "class", *names, "images", "p"], rows)
    yield Text(
        "The shares are among the tested images, within the class. p is corrected for the whole search, which picks "
        "the most one-sided sets, so the true shares are closer.",
        "note",
    )
    for place, kind in enumerate(kinds[:_KINDS_SHOWN], 1):
        more, fewer = spoken_names(entry) if kind["split"] == names[0] else spoken_names(entry)[::-1]
        caption = f"Kind {place}, in {more}. {capital(_clause(kind, entry, 'these'))}."
        yield gallery(f"kind_{place}", caption, kind["most_typical"])
        yield gallery(
            f"kind_{place}_nearest", f"The nearest to kind {place} that {fewer} has.", kind["nearest"]
        )


def gallery(name: str, caption: str, images: Sequence[ShownImage]) -> Gallery:
    return Gallery(name, caption, [Tile([best_picture(image)], image_caption(image)) for image in images])
