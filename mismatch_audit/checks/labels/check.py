"""The findings and the evidence of `labels`."""

from collections.abc import Iterator, Sequence

from mismatch_audit.checks.labels.entry import agreement_of, run, wanted
from mismatch_audit.checks.labels.keys import AgreementKeys, LabelsEntry, MixupKeys
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.blocks import Block, Cell, Gallery, Table, Text, Tile, number
from mismatch_audit.core.check import Check, Given, Skipped
from mismatch_audit.core.draws import Draw
from mismatch_audit.core.finding import Finding, Row
from mismatch_audit.core.naming import file_suffix, image_name, split_names, spoken_names
from mismatch_audit.core.options.shared import IgnoreOption
from mismatch_audit.core.shown import image_in_split, named_tiles
from mismatch_audit.data.names import UNSPLIT
from mismatch_audit.runtime.words import capital, counted, joined, spoken

FIX_BY_HAND = "Correct those labels first. A new split would only mix the wrong ones into train."


def findings(entry: LabelsEntry, options: Given) -> Iterator[Finding | Skipped]:
    wrong = [pair for pair in entry["pairs"] if has_wrong_labels(pair)]
    for pair in wrong:
        yield _wrong_labels(pair, wrong)
    if entry["doubtful"]:
        yield _doubtful(entry)
    if not entry["tells_apart"] and not wrong:
        yield Skipped("the features cannot tell the classes apart")
    elif splits := entry["unjudged"]:
        yield Skipped(
            f"the classes are too small or too alike to judge those of {joined(list(map(spoken, splits)))}"
        )


def has_wrong_labels(pair: AgreementKeys) -> bool:
    return pair["scrambled"] or bool(pair["mixups"])


def labels_as_cause(audit: Audit, draw: Draw) -> str | None:
    """For the story of a mismatch: the sentence that names wrong labels, if `labels` fails on this pair."""
    if isinstance(audit.options, IgnoreOption) and "labels" in audit.options.ignored:
        return None
    try:
        pair = agreement_of(audit, draw)
    except Skipped:
        return None
    if not pair or not has_wrong_labels(pair):
        return None
    reference, query = spoken_names(pair)
    if pair["scrambled"]:
        return f"The likely cause is that the labels of {query} have little to do with its images."
    return f"The likely cause is wrong labels: {_mixed_up(pair['mixups'], reference)}."


def _wrong_labels(pair: AgreementKeys, wrong: Sequence[AgreementKeys]) -> Finding:
    (reference, query), mixups, splits = spoken_names(pair), pair["mixups"], split_names(pair)
    if pair["scrambled"]:
        message = (
            f"The labels of {query} have little to do with its images, as if its rows or its classes were "
            f"out of order: a classifier is right on {pair['reference_accuracy']:.0%} of {reference} and "
            f"{pair['query_accuracy']:.0%} of {query}."
        )
        return Finding("labels", "fail", message, pair["n_images"], splits, by_hand=FIX_BY_HAND)
    rows = [
        Row(image, detail=f"labelled {each['label']}, looks like {each['looks_like']}")
        for each in mixups
        for image in each["images"]
    ]
    total = sum(each["n_images"] for each in mixups)
    usual = sum(each["share_in_reference"] * each["n_images"] for each in mixups) / total
    other = (
        mixups[0]["looks_like"] if len(mixups) == 1 else "the other" if len(mixups) == 2 else "those others"
    )
    message = (
        f"In {query}, {_mixed_up(mixups, reference)}: a classifier takes {len(rows):,} of those {total:,} "
        f"images for {other}, against {usual:.0%} in {reference}."
    )
    alike = [
        each
        for each in wrong
        if each["reference"] == pair["reference"] and _moves(each["mixups"]) == _moves(mixups)
    ]
    if len(alike) > 1 and pair is alike[-1]:
        agreeing = capital(joined([spoken(each["query"] or "") for each in alike]))
        message += f" {agreeing} agree with each other, so the wrong labels may be those of {reference}."
    return Finding("labels", "fail", message, len(rows), splits, rows, by_hand=FIX_BY_HAND)


def _moves(mixups: Sequence[MixupKeys]) -> list[tuple[str, str]]:
    return [(each["label"], each["looks_like"]) for each in mixups]


def _mixed_up(mixups: Sequence[MixupKeys], reference: str) -> str:
    (label, other), *rest = moves = _moves(mixups)
    if not rest:
        return f"{label} looks like {reference}'s {other}"
    if rest == [(other, label)]:
        return f"{label} and {other} look swapped"
    each = joined([f"{label} like {other}" for label, other in moves])
    return f"{len(moves):,} classes look like others of {reference} ({each})"


def _doubtful(entry: LabelsEntry) -> Finding:
    shown, count = entry["doubtful"], entry["n_doubtful"]
    among = f"{entry['n_images']:,} labels" + (" checked" if entry["n_images"] < entry["n_labelled"] else "")
    first, verb = shown[0], "is worth a look:" if count == 1 else "are worth a look. First,"
    message = (
        f"{count:,} of {among} {verb} {image_in_split(first['image'])} is labelled {first['label']} and "
        f"looks like {first['looks_like']}."
    )
    rows = [
        Row(
            each["image"],
            detail=f"doubtful label {rank}: labelled {each['label']}, looks like {each['looks_like']}",
        )
        for rank, each in enumerate(shown, 1)
    ]
    splits = list(dict.fromkeys(each["image"]["split"] for each in shown))
    return Finding("labels", "note", message, len(rows), splits, rows)


def evidence(entry: LabelsEntry) -> Iterator[Block]:
    if entry["accuracy"] is not None:
        yield Text(
            f"A linear classifier on the features tells {entry['n_classes']:,} classes apart in "
            f"{entry['accuracy']:.0%} of the images that it has not seen; chance gives {1 / entry['n_classes']:.0%}. "
            f"That is on {entry['n_images']:,} of {counted(entry['n_labelled'], 'labelled image')}.",
            "note",
        )
    for pair in entry["pairs"]:
        yield from _mixups(pair)
    if shown := entry["doubtful"]:
        caption = (
            "Doubtful labels, the most doubtful first. Many will be right, and only hard for the classifier."
        )
        tiles = []
        for each in shown:
            split = "" if each["image"]["split"] == UNSPLIT else f"{each['image']['split']}: "
            lines = [
                split + image_name(each["image"]),
                f"labelled {each['label']}",
                f"looks like {each['looks_like']}",
            ]
            tiles.append(Tile([each["picture"]], "\n".join(lines)))
        yield Gallery("doubtful_labels", caption, tiles)


def _mixups(pair: AgreementKeys) -> Iterator[Block]:
    if not (mixups := pair["mixups"]):
        return
    (reference, query), suffix = spoken_names(pair), file_suffix(pair)
    rows: list[list[Cell]] = [
        [
            each["label"],
            each["looks_like"],
            each["n_images"],
            number(len(each["images"]) / each["n_images"], ".0%"),
            number(each["share_in_reference"], ".0%"),
            number(each["p_value"], ".1g"),
        ]
        for each in mixups
    ]
    header = ["label", "looks like", "images", f"in {query}", f"in {reference}", "p"]
    yield Table(f"wrong_labels{suffix}", f"Classes of {query} that look like others", header, rows, 20)
    for place, each in enumerate(mixups, 1):
        tiles = [
            *named_tiles(each["pictures"], each["images"], f"{query}: {each['label']}"),
            *named_tiles(
                each["reference_pictures"], each["reference_images"], f"{reference}: {each['looks_like']}"
            ),
        ]
        if tiles:
            caption = f"{capital(query)}'s {each['label']}, and then {reference}'s {each['looks_like']}."
            yield Gallery(f"wrong_labels{suffix}_{place}", caption, tiles)


CHECK = Check("labels", "Are the labels right?", run, findings, evidence, wanted)
