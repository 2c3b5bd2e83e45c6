"""The findings of `overlaps`, and its evidence. Across splits they fail, as copies do."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from mismatch_audit.checks.overlaps.entry import run
from mismatch_audit.checks.overlaps.keys import BackdropKeys, Between, OverlapKeys, OverlapsEntry
from mismatch_audit.checks.review import HEADER, earlier_review, shown_pair
from mismatch_audit.core.blocks import Block, Gallery, Review, Table, Text, Tile
from mismatch_audit.core.check import Check, Given, Skipped
from mismatch_audit.core.finding import Cure, Finding, Row
from mismatch_audit.core.naming import image_name
from mismatch_audit.data.names import UNSPLIT
from mismatch_audit.overlaps.by_row import SMALLEST_SIDE
from mismatch_audit.runtime.words import counted, joined, spoken

_WIDE = 1 / 3  # of each image, which is more than a banner or logo takes
_LOOKED_FOR = (
    "The search finds tiles, crops, mosaics and photos with something pasted on, also mirrored, if the shared part "
    "has detail and covers an eighth of one image. An image that has a copy in the other split is told as a copy."
)


def findings(entry: OverlapsEntry, options: Given) -> Iterator[Finding | Skipped]:
    total = sum(entry["split_sizes"].values())
    if entry["by_ssim"]:
        yield Skipped("--ssim compares whole images only")
    elif not entry["n_searched"]:
        yield Skipped(f"the images are under {SMALLEST_SIDE} px or too narrow")
    elif small := total - entry["n_searched"]:
        text = (
            f"{small:,} of {total:,} images are under {SMALLEST_SIDE} px or too narrow, and were not searched"
        )
        yield Skipped(text) if 2 * small > total else Finding("overlaps", "note", f"{text}.", small)
    if entry["n_searched"] and options.get("against"):
        yield Finding("overlaps", "note", "--against is searched for copies only, not for shared parts.", 0)

    by_reference = defaultdict(list)
    for between in entry["between"]:
        if between["overlaps"]:
            by_reference[between["reference"]].append(between)
    for reference, pairs in by_reference.items():
        yield _across(reference, pairs, entry["split_sizes"])
    if list(entry["split_sizes"]) == [UNSPLIT] and (count := entry["n_within"]):
        message = f"{counted(count, 'image shares', 'images share')} a part with another."
        yield Finding("overlaps", "note", message, count, cure=Cure.SEPARATE)
    yield from _scenes([each for each in entry["backdrops"] if each["scene"]])
    # A camera whose middle is mostly hidden looks the same, and so do many versions of a photo with things pasted on.
    if framed := sum(_size(each) for each in entry["backdrops"] if _is_wide_frame(each)):
        message = (
            f"{framed:,} images share a wide frame or background, which was not counted as a leak. "
            "If it is a fixed camera's view, pass --groups."
        )
        yield Finding("overlaps", "note", message, framed)


def _across(reference: str, pairs: Sequence[Between], sizes: dict[str, int]) -> Finding:
    pairs = sorted(pairs, key=lambda pair: list(sizes).index(pair["query"]))
    rows = [_row(each, pair) for pair in pairs for each in pair["overlaps"]]
    shares = [
        f"{len(pair['overlaps']):,} of {sizes[pair['query']]:,} {spoken(pair['query'])} images"
        for pair in pairs
    ]
    verb = "shares" if len(rows) == 1 else "share"
    message = f"{joined(shares, 'images of {} more splits')} {verb} a part with a {spoken(reference)} image."
    splits = [reference, *(pair["query"] for pair in pairs)]
    return Finding("overlaps", "fail", message, len(rows), splits, rows, cure=Cure.SEPARATE)


def _row(overlap: OverlapKeys, pair: Between) -> Row:
    return Row(
        {"split": pair["query"], "index": overlap["query_index"], "path": overlap["query_path"]},
        {"split": pair["reference"], "index": overlap["reference_index"], "path": overlap["reference_path"]},
        f"{overlap['share']:.0%} of it is in {pair['reference']}{', mirrored' if overlap['mirror'] else ''}",
    )


def _scenes(scenes: Sequence[BackdropKeys]) -> Iterator[Finding]:
    """One finding for the scenes that a split can keep on one side, and one for those that are too large."""
    for leaks in (True, False):
        own = [each for each in scenes if each["leaks"] == leaks and len(each["split_sizes"]) > 1]
        rows = [
            Row(image, None, f"scene {k}")
            for k, each in enumerate(scenes, 1)
            if each in own
            for image in each["images"]
        ]
        if not rows:
            continue
        splits = list(Counter(row.image["split"] for row in rows))
        views = (
            "one scene, as from a fixed camera"
            if len(own) == 1
            else f"{len(own)} scenes, as from fixed cameras"
        )
        message = f"{len(rows):,} images of {joined(list(map(spoken, splits)))} show {views}."
        if leaks:
            yield Finding("overlaps", "fail", message, len(rows), splits, rows, cure=Cure.SEPARATE)
        else:
            yield Finding(
                "overlaps",
                "warn",
                f"{message} Scores say little about other places.",
                len(rows),
                splits,
                rows,
            )


def _size(backdrop: BackdropKeys) -> int:
    return sum(backdrop["split_sizes"].values())


def _is_wide_frame(backdrop: BackdropKeys) -> bool:
    return not backdrop["scene"] and min(backdrop["example"]["shares"]) > _WIDE


def evidence(entry: OverlapsEntry) -> list[Block]:
    found: list[Block] = []
    if entry["review"]:
        found += [Text(_LOOKED_FOR, "note"), _review(entry)]
    found += earlier_review(entry["marked"])
    records: list[dict[str, Any]] = [
        {"query": pair["query"], "reference": pair["reference"], **each}
        for pair in entry["between"]
        for each in pair["overlaps"]
    ]
    if records:
        rows = [list(record.values()) for record in records]
        found.append(Table("overlaps", "Overlaps", list(records[0]), rows, shown=0))
    if tiles := [
        Tile(
            [image["picture"] for image in each["example"]["images"]],
            "\n".join(
                [
                    *map(image_name, each["example"]["images"]),
                    f"{'a scene' if each['scene'] else 'no overlap'}, in {_size(each):,} images",
                ]
            ),
        )
        for each in entry["backdrops"]
    ]:
        found.append(
            Gallery("backdrops", "What many images share, such as a banner, a logo or a scene.", tiles)
        )
    return found


def _review(entry: OverlapsEntry) -> Review:
    shown = entry["review"]
    pictured = sum(bool(each["images"][0]["picture"]) for each in shown)
    title = "The overlaps" if pictured == len(shown) else f"{pictured:,} of the {len(shown):,} overlaps"
    note = "The shared part is outlined. The smallest shares of the first image come first."
    pairs = [
        shown_pair(
            each["images"],
            "{:.0%} of the first, {:.0%} of the second".format(*each["shares"]),
            each["shares"][0],
        )
        for each in shown
    ]
    return Review(title, note, HEADER, pairs, measure="Share")


CHECK = Check("overlaps", "Do images share a part?", run, findings, evidence)
