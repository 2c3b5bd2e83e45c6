"""What a new split is, beside the old one, and what the groups did not allow."""

import math
from collections.abc import Callable

from mismatch_audit.checks.commands.verdicts import verdict_lines
from mismatch_audit.checks.copies.words import dismissed_text
from mismatch_audit.checks.mismatch import words as verdict
from mismatch_audit.checks.mismatch.check import as_entry
from mismatch_audit.checks.mismatch.keys import FidEntry
from mismatch_audit.core.blocks import Block, Cell, Fold, Outcomes, Table, Text, number
from mismatch_audit.core.description import sizes_text
from mismatch_audit.core.keys import Contents, NoSummary
from mismatch_audit.core.naming import pairs_of, what_was_read
from mismatch_audit.core.result import Result
from mismatch_audit.core.suggest import suggest_check
from mismatch_audit.repair.crossings import known_groups_text
from mismatch_audit.repair.split.keys import Reason, SplitEntry, SplitState, WithoutOverlaps
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.words import counted, joined, short_name
from mismatch_audit.stats.balance import SIZE_TOLERANCE

_LEFT_OUT: dict[Reason, tuple[str, str]] = {
    "between": ("image between the splits", "images between the splits"),
    "augmentation": ("augmentation of a held-out photo", "augmentations of held-out photos"),
    "untraced": ("augmentation of unknown photos", "augmentations whose photos were not all found"),
    "other period": ("image whose group is in another period", "images whose group is in another period"),
    "no time": ("image with no time", "images with no time"),
}


def blocks(result: Result[SplitEntry, NoSummary]) -> list[Block]:
    [entry], options = result.results, result.provenance["options"]
    read: Contents = {
        "description": entry.get("description", ""),
        "layout": entry["layout"],
        "split_sizes": entry["before"]["split_sizes"],
        "passed_over": entry["passed_over"],
    }
    found: list[Block] = [*what_was_read(read, short_name(entry["dataset"])), _conclusion(entry)]
    found += _how_drawn(entry)
    found += [Text(note, "warning") for note in (*entry["notes"], *_warnings(entry))]
    if (after := entry["verdict_after"]) and not entry["no_verdict"]:
        lines = verdict_lines(as_entry(after), options).lines
        # A test that permutes whole groups cannot see that one of them had to go to train.
        found.append(Outcomes([line for line in lines if line.outcome != "passed" or not entry["forced"]]))
    found.append(_before_and_after(entry))
    if entry["output"]:
        found += [Text("Check it:"), suggest_check(entry["output"], options)]
    return [*found, Fold(), *_largest_groups(entry)]


def _conclusion(entry: SplitEntry) -> Text:
    told, after = [], entry["after"]
    if output := entry["output"]:
        told.append(f"Wrote the list {output}/assignment.csv." if entry["list_only"] else f"Wrote {output}.")
    if not after["leaks"] and not after["shared_groups"] and not after.get("overlaps"):
        copy = "exact copy" if after["exact_only"] else "copy, overlap" if "overlaps" in after else "copy"
        told.append(f"No {copy} or known group lies in two splits.")
    told.append(known_groups_text(after))
    if dismissed := entry.get("dismissed"):
        told.append(dismissed_text(dismissed))
    if len(entry["before"]["split_sizes"]) > 1:
        told.append("A model that was trained on the old splits must not be scored on the new ones.")
    return Text(" ".join(filter(None, told)))


def _how_drawn(entry: SplitEntry) -> list[Text]:
    told, parts = [], "folds" if entry["folds"] else "splits"
    if column := entry.get("by_time"):
        told.append(f"The {parts} are periods by {column}, from the earliest to the latest.")
    if entry.get("in_blocks"):
        told.append(f"The images hang together, so the {parts} are contiguous blocks.")
    if (augmented := entry.get("augmented")) and not augmented["held_out"]:
        told.append("Only originals are held out.")
    left_out = entry.get("left_out_for", {})
    if each := [
        counted(left_out[reason], *nouns) for reason, nouns in _LEFT_OUT.items() if reason in left_out
    ]:
        told.append(f"Left out {joined(each)}.")
    return [Text(" ".join(told))] if told else []


def without_overlaps_text(otherwise: WithoutOverlaps) -> str:
    overlapping = counted(otherwise["overlapping"], "held-out image shares", "held-out images share")
    return (
        f"--ignore overlaps gives {sizes_text(otherwise['split_sizes'])}, "
        f"where {overlapping} a part with another split."
    )


def _largest_groups(entry: SplitEntry) -> list[Table]:
    groups = entry["largest_groups"]
    rows: list[list[Cell]] = [[group["first_image"], group["images"], group["split"]] for group in groups]
    header = ["the group of", "images", "fold" if entry["folds"] else "split"]
    return (
        [Table("largest_groups", f"The largest of {counted(entry['n_groups'], 'group')}", header, rows)]
        if rows
        else []
    )


def _before_and_after(entry: SplitEntry) -> Table:
    def row(name: str, cell: Callable[[SplitState], Cell]) -> list[Cell]:
        return [name, cell(entry["before"]), cell(entry["after"])]

    def size(split: str) -> Callable[[SplitState], Cell]:
        def cell(state: SplitState) -> Cell:
            sizes = state["split_sizes"]
            return f"{sizes[split]:,} ({sizes[split] / sum(sizes.values()):.1%})" if split in sizes else None

        return cell

    splits = dict.fromkeys([*entry["before"]["split_sizes"], *entry["after"]["split_sizes"]])
    folds = entry["asked_shares"] if entry["folds"] else {}
    rows = [row(f"fold {split}" if split in folds else split, size(split)) for split in splits]
    if left_out := sum(entry.get("left_out_for", {}).values()):
        rows.append(["left out", None, left_out])
    figures = [
        row("images with a copy in an earlier split", lambda state: state["leaks"]),
        row("others that share a part with one", lambda state: state.get("overlaps")),
        row("groups on two sides", lambda state: state["shared_groups"]),
        row("largest gap in a class's share", lambda state: number(state["imbalance"], ".1%")),
    ]
    rows += [cells for cells in figures if cells[1:] != [None, None]]
    if entry["verdict_before"] or entry["verdict_after"]:
        after = "none possible" if entry["no_verdict"] else _verdict(entry["verdict_after"])
        blind = entry["forced"] and after == verdict.VERDICTS[False]
        rows.append(["verdict", _verdict(entry["verdict_before"]), "not a random draw" if blind else after])
    return Table("split", f"New splits of {short_name(entry['dataset'])}", ["", "before", "after"], rows)


def _verdict(entry: FidEntry | None) -> str | None:
    if entry is None:
        return None
    found = [pair["mismatch"] for pair in pairs_of(entry)]
    worst = next(outcome for outcome in (True, None, False) if outcome in found)
    return verdict.VERDICTS[worst]


def _warnings(entry: SplitEntry) -> list[str]:
    notes = _on_sizes(entry)
    if otherwise := entry.get("without_overlaps"):
        cost = "no split has the shares that were asked for"
        if otherwise["too_costly"]:
            cost = f"blocks would leave out {counted(otherwise['too_costly'], 'image')}, so none were cut"
        elif sum(entry["left_out_for"].values()) > sum(entry["after"]["split_sizes"].values()):
            cost = "this split leaves out most of the data"
        notes.append(f"Overlaps are so widespread that {cost}. {without_overlaps_text(otherwise)}")
    if (augmented := entry.get("augmented")) and (count := augmented["held_out"]):
        notes.append(
            f"Too few photos have an original that can be told apart, so {counted(count, 'held-out image')} may be "
            "augmented: the least changed version of each. Split the photos before augmenting, if you have them."
        )
    if augmented and (count := augmented["untraced_in_train"]):
        notes.append(
            f"Not all sources were found of {counted(count, 'augmentation')} in train, "
            "so some may show a held-out photo."
        )
    if entry.get("unsettled"):
        notes.append(
            "Every search of the kept images found further leaks. Those are mended, but the next "
            "may find more: check the new split, and drop what it finds with `audit leaks --write-clean`."
        )
    if entry["no_verdict"]:
        notes.append(f"No verdict on the new split is possible: {entry['no_verdict']}.")
    for split, classes in entry["missing_classes"].items():
        notes.append(f"Too few groups hold {listing(classes, 5)} for {split} to have any.")
    if entry["carried"]:
        notes.append(
            f"Carried along unchanged, for lack of labels: {listing(entry['carried'])}. "
            "What it shares with the others stays."
        )
    if moved := entry["moved_from_site"]:
        notes.append(
            f"{counted(moved, 'image is', 'images are')} in another site's fold, "
            "with the rest of their copies or group."
        )
    if (versions := entry["several_versions"]) and not augmented:
        notes.append(
            f"{counted(versions, 'held-out image repeats', 'held-out images repeat')} a photo in another version, "
            "as augmentation makes them. Pass --one-per-group to keep one image of each group outside train."
        )
    if entry["dropped"]:
        notes.append(f"--one-per-group left out {counted(entry['dropped'], 'image')}.")
    return notes


def _on_sizes(entry: SplitEntry) -> list[str]:
    asked, sizes = entry["asked_shares"], entry["after"]["split_sizes"]
    total = sum(sizes.get(split, 0) for split in asked) + entry["dropped"]
    stored = entry.get("reached_shares")
    reached = {split: stored.get(split, 0) if stored else sizes.get(split, 0) / total for split in asked}
    notes = []
    if not entry["dropped"] and any(
        abs(reached[split] - share) > SIZE_TOLERANCE * share + 1 / total for split, share in asked.items()
    ):
        each = listing(
            (f"{split} {reached[split]:.1%} (asked: {share:.1%})" for split, share in asked.items()), 10
        )
        notes.append(
            f"The groups do not allow the shares that were asked for. This is the nearest split: {each}."
        )
    if entry["forced"] and not entry.get("in_blocks") and (groups := entry["largest_groups"]):
        largest = groups[0]["images"] / total
        remedy = "Only finer --groups, or removing that group, would give a random one."
        if largest <= 1 / 2:
            remedy = (
                f"Splits of at least {math.ceil(100 * largest)}% each would give one, "
                f"such as --folds {min(int(1 / largest), entry['n_groups'])}."
            )
        notes.append(
            f"The largest group has {largest:.1%} of the images, more than the smallest split, "
            f"so this is no random draw: the splits differ by that group, whatever a verdict says. {remedy}"
        )
    return notes
