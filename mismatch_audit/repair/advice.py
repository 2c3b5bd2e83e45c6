"""Which repair fits a finding, as the command that we would run."""

from collections.abc import Mapping, Sequence
from typing import Any

from mismatch_audit.checks.commands.gates import has_copies, searches_of
from mismatch_audit.checks.copies.keys import LeaksEntry
from mismatch_audit.checks.copies.words import is_aligned
from mismatch_audit.checks.mismatch.keys import VerdictKeys
from mismatch_audit.core.blocks import Text
from mismatch_audit.core.keys import PairKeys
from mismatch_audit.core.naming import split_names
from mismatch_audit.core.suggest import DATA_OPTIONS, suggest, suggest_repair
from mismatch_audit.data.names import main_pair
from mismatch_audit.repair.remix.keys import Crossings
from mismatch_audit.runtime.words import counted


def repair(
    verdicts: Sequence[VerdictKeys], leaks: LeaksEntry | None, options: Mapping[str, Any]
) -> list[Text]:
    """The steps that repair one dataset, from the verdicts on its pairs. Nothing if nothing was found."""
    searches = searches_of(leaks) if leaks else []
    pairs: list[PairKeys] = [*verdicts, *searches]
    name = pairs[0]["dataset"]
    mismatched = [pair for pair in verdicts if pair["mismatch"]]
    leaking = _leaks_across(verdicts, leaks)
    cleaning = _cleaning(leaks, options) if leaks and has_copies(leaks) else []
    if not (mismatched or leaking):
        return cleaning

    if repeated := next(filter(None, (pair.get("repeated") for pair in verdicts)), None):
        image = repeated["path"] or f"row {repeated['index']} of {repeated['split']}"
        text = f"Replace or remove the copies of {image}: a new split would only spread them. To list them:"
        cleaning = [Text(text), suggest("leaks", name, options, DATA_OPTIONS, "-o", "leaks"), *cleaning]
        mismatched = [pair for pair in mismatched if pair["reasons"] != ["repeats"]]
        if not (mismatched or leaking):
            return cleaning
    if deliberate := next((pair for pair in pairs if pair.get("deliberate")), None):
        reference, query = split_names(deliberate)
        reason = deliberate["deliberate"]
        text = f"Do not reshuffle {reference} and {query}: {reason}, which looks deliberate."
        return [Text(text), *cleaning]
    if leaking or _has_related_images(verdicts, leaks) or len(pairs[0].get("split_sizes", ())) > 2:
        return [*_new_splits(name, leaks, options), *cleaning]
    return [*_remix(mismatched[0], options), *cleaning]


def _leaks_across(verdicts: Sequence[VerdictKeys], leaks: LeaksEntry | None) -> bool:
    """Whether a picture or a group, given or suggested, lies in two splits."""
    if any(pair.get("pictures_across", pair["copies_across"]) or pair["shared_groups"] for pair in verdicts):
        return True
    if not leaks:
        return False
    found = any(pair["pairs"] or pair.get("shared_groups") for pair in searches_of(leaks))
    return found or any(each["shared_groups"] for each in leaks.get("suggested_groups", []))


def _has_related_images(verdicts: Sequence[VerdictKeys], leaks: LeaksEntry | None) -> bool:
    """Whether there are groups or copies, which a new split should keep together."""
    if any(pair["grouped"] or pair["copies"] or pair.get("near_copies") for pair in verdicts):
        return True
    return bool(leaks and (leaks.get("suggested_groups") or any(leaks["duplicates"].values())))


def _new_splits(name: str, leaks: LeaksEntry | None, options: Mapping[str, Any]) -> list[Text]:
    # Without a search, suggested groups are not known. `auto` applies any that there are.
    if (leaks is None or leaks.get("suggested_groups")) and not options.get("groups"):
        options = {**options, "groups": "auto"}
    ssim = ["--ssim", f"{leaks['ssim']:g}"] if leaks and leaks.get("method") == "ssim" else []
    return [
        Text("Draw new splits, in which copies and groups stay together:"),
        suggest_repair("split", name, options, *ssim),
    ]


def _remix(entry: VerdictKeys, options: Mapping[str, Any]) -> list[Text]:
    more = ["--counts", "pooled"] if classes_differ(entry) else []
    names = split_names(entry)
    if names != main_pair(list(entry.get("split_sizes", names))):
        more += ["--compare", *names]
    return [Text("Repair the split:"), suggest_repair("remix", entry["dataset"], options, *more)]


def classes_differ(entry: VerdictKeys) -> bool:
    shift = entry["label_shift"]
    return shift is not None and shift.get("material", "labels" in entry["reasons"])


def _cleaning(leaks: LeaksEntry, options: Mapping[str, Any]) -> list[Text]:
    more = [word for name in leaks["against"] for word in ("--against", name)]
    if not is_aligned(leaks):
        more += ["--ssim", f"{leaks['ssim']:g}"]
    if any(pair["pairs"] for pair in searches_of(leaks)):
        text = "To keep a benchmark's test set, drop its copies from train:"
        more += ["--remove-from", "train"]
    else:
        text = "To drop the copies:"
    more += ["--write-clean", "clean"]
    return [Text(text), suggest("leaks", leaks["dataset"], options, (*DATA_OPTIONS, "not_copies"), *more)]


def crossings_text(before: Crossings, after: Crossings) -> str:
    kind = "an exact copy" if after["exact_only"] else "a copy"
    text = (
        f"{counted(after['leaks'], 'held-out image has', 'held-out images have')} {kind} in another split "
        f"(before: {before['leaks']:,})"
    )
    if after["shared_groups"] is not None:
        text += (
            f", and {counted(after['shared_groups'], 'group lies', 'groups lie')} on two sides (before: "
            f"{before['shared_groups']:,})"
        )
    return f"{text}."


def leaks_more(before: Crossings, after: Crossings) -> bool:
    return after["leaks"] > before["leaks"] or (after["shared_groups"] or 0) > (before["shared_groups"] or 0)
