"""The findings and evidence of `groups`. Groups that names or columns suggest count as declared ones do."""

from collections.abc import Iterator

from mismatch_audit.checks.groups.augmented import augmented_finding
from mismatch_audit.checks.groups.entry import run
from mismatch_audit.checks.groups.keys import (
    GroupsEntry,
    PairGroups,
    SuggestedGroups,
)
from mismatch_audit.core.blocks import Block, Cell, Table
from mismatch_audit.core.check import Check, Given, Skipped
from mismatch_audit.core.finding import Cure, Finding, Row
from mismatch_audit.core.naming import file_suffix, has_pairs, image_path, split_names
from mismatch_audit.runtime.words import counted, joined, spoken
from mismatch_audit.stats.balance import FEWEST_GROUPS

_ROWS_SHOWN = 10


def findings(entry: GroupsEntry, options: Given) -> Iterator[Finding | Skipped]:
    def rows(suggestion: int | None) -> list[Row]:
        own = (image for image in entry.get("images", []) if image["suggestion"] == suggestion)
        return [Row(image, image["other"], f"group {image['group']}") for image in own]

    if sharing := [pair for pair in _pairs(entry) if pair.get("groups")]:
        names = dict.fromkeys(group["group"] for pair in sharing for group in pair["groups"])
        splits = list(dict.fromkeys(split for pair in sharing for split in split_names(pair)))
        source = f" by {entry['group_source']}" if entry.get("group_source") else ""
        lie = "lies in more than one split:" if len(names) == 1 else "lie in more than one split, such as"
        message = f"{counted(len(names), 'group')}{source} {lie} {next(iter(names))}."
        yield Finding("groups", "fail", message, len(names), splits, rows(None), cure=Cure.SEPARATE)
    for place, each in enumerate(entry.get("suggested_groups", [])):
        if each["shared_groups"] or not (each.get("of_versions") and entry.get("augmented_splits")):
            yield _suggested_finding(each, rows(place))
    yield from map(augmented_finding, entry.get("augmented_splits", []))
    if has_pairs(entry) and (without := entry.get("splits_without")):
        yield Skipped(f"no group is named for the images of {joined(list(map(spoken, without)))}")
    elif not entry.get("grouped") and not entry.get("has_names", True):
        yield Skipped("none is declared, and the images have no names or columns; see --groups")


def _pairs(entry: GroupsEntry) -> list[PairGroups]:
    return [entry, *entry.get("others", [])]


def _suggested_finding(suggested: SuggestedGroups, rows: list[Row]) -> Finding:
    shared, count = suggested["shared_groups"], suggested["n_groups"]
    example = f", such as {suggested['example']}" if suggested.get("example") else ""
    message = f"Images seem related by {suggested['description']}{example}"
    if count == 1 and suggested.get("can_be_cut"):
        message += f". They form one whole{', which lies in more than one split' * shared}."
    elif shared:
        lie = "lies" if shared == 1 else "lie"
        message += f". {shared:,} of {counted(count, 'such group')} {lie} in more than one split."
    else:
        message += f", in {counted(count, 'group')}."
    are_few = count + suggested.get("n_alone", 0) < FEWEST_GROUPS
    few = f"With only {counted(count, 'group')}, any two splits will differ. Only more data mends that."
    return Finding(
        "groups",
        "fail" if shared else "note",
        f"{message} If they are not related, pass --ignore groups.",
        shared or count,
        suggested.get("splits", []),
        rows,
        cure=Cure.SEPARATE,
        can_be_cut=suggested.get("can_be_cut", False),
        why_splits_differ=few if are_few and suggested.get("look_alike", True) else None,
    )


def evidence(entry: GroupsEntry) -> Iterator[Block]:
    for pair in _pairs(entry):
        if groups := pair.get("groups"):
            reference, query = split_names(pair)
            rows: list[list[Cell]] = [
                [each["group"], each["n_query"], each["n_reference"]] for each in groups
            ]
            title, header = (
                f"Groups in both {query} and {reference}",
                ["group", f"in {query}", f"in {reference}"],
            )
            yield Table(
                f"shared_groups{'' if pair is entry else file_suffix(pair)}", title, header, rows, _ROWS_SHOWN
            )
    if images := [image for image in entry.get("images", []) if image["suggestion"] is not None]:
        rows = [[each["group"], image_path(each), image_path(each["other"])] for each in images]
        title = "Images whose suggested group is in an earlier split too"
        yield Table("related_images", title, ["group", "image", "another of its group"], rows, _ROWS_SHOWN)


CHECK = Check("groups", "Do related images lie in two splits?", run, findings, evidence)
