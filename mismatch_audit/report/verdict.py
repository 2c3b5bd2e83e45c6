"""The verdict in words: what was found, what was set aside, and what to run next."""

from collections.abc import Mapping
from typing import Any

from mismatch_audit.report.blocks import Number, Text, counted
from mismatch_audit.report.commands import DATA_OPTIONS, FEATURE_OPTIONS, suggest, suggest_remix
from mismatch_audit.runtime.errors import listing

Entry = Mapping[str, Any]
VERDICTS = {True: "mismatch", False: "no mismatch found", None: "too little data"}


def p_text(p: float) -> str:
    return f"{p:.2g}" if p >= 1e-300 else "under 1e-300"


def p_cell(p: float | None) -> Number | None:
    return None if p is None else Number(p, p_text(p))


def cautions(entry: Entry) -> list[Text]:
    notes, shift = list(entry["notes"]), entry["label_shift"]
    for side in ("train", "test"):
        if shift and shift[f"only_in_{side}"]:
            notes.append(f"Classes found only in {side}: {listing(shift[f'only_in_{side}'], 20)}.")
    if entry["copies"]:
        across = (
            f" {counted(entry['copies_across'], 'image is', 'images are')} in both splits: see `audit leaks`."
        )
        notes.append(
            f"The test counts each image once, and left out {counted(entry['copies'], 'exact copy', 'exact copies')}."
            + across * bool(entry["copies_across"])
        )
    if entry["shared_groups"]:
        notes.append(
            f"Leakage: {counted(entry['shared_groups'], 'group has', 'groups have')} images in both splits. "
            "The test on images leaves them out, and a remix keeps each group on one side."
        )
    return [Text(f"{entry['dataset']}: {note}", "warning") for note in notes]


def sentence(entry: Entry, options: Mapping[str, Any]) -> Text:
    name, shift = entry["dataset"], entry["label_shift"]
    effect = ""
    if entry.get("ratio") is not None:
        effect = f" {entry['metric']} across the splits is {entry['ratio']:.2f} times that within train."
    elif entry.get("auc") is not None:
        effect = f" A classifier tells them apart with AUC {entry['auc']:.2f}."
    if entry["mismatch"] is None:
        few = options["permutations"] + 1 < 1 / entry["image_alpha"]
        remedy = (
            "Raise --permutations."
            if few
            else "It needs more distinct images, or groups, of classes in both splits."
        )
        return Text(
            f"{name}: too little data. The test could never reject at alpha {options['alpha']:g}. {remedy}",
            "warning",
        )
    if not entry["mismatch"]:
        return Text(f"{name}: no mismatch found (p = {p_text(entry['p_value'])}).{effect}", "clear")
    found = []
    if "images" in entry["reasons"]:
        found.append(
            f"test images differ from train images{' of their class' * bool(shift)} (p = {p_text(entry['p_value'])})"
        )
    if "labels" in entry["reasons"]:
        found.append(
            f"the class proportions differ by {shift['total_variation']:.1%} (at least {shift['lower_bound']:.1%})"
        )
    return Text(f"{name}: mismatch: {', and '.join(found)}.{effect}", "finding")


def independence(entry: Entry) -> list[Text]:
    if not entry["mismatch"] or entry["grouped"]:
        return []
    return [
        Text(
            "This assumes independent images: if several share a patient, video or photo, pass --groups.",
            "note",
        )
    ]


def next_steps(entry: Entry, options: Mapping[str, Any], *, explained: bool = False) -> list[Text]:
    name = entry["dataset"]
    remix = suggest_remix(name, options, *(["--counts", "pooled"] if "labels" in entry["reasons"] else []))
    if entry["mismatch"] and not explained:
        explain = suggest("explain", name, options, DATA_OPTIONS + FEATURE_OPTIONS)
        return [Text("See how the splits differ, then repair them:"), explain, remix]
    if entry["mismatch"] or entry["shared_groups"]:
        return [Text("Repair the split:"), remix]
    leaks = suggest("leaks", name, options, ("data_dir", "skip_unreadable"))
    return [Text("Next, look for test images that are copies of train images:"), leaks]
