"""The verdict in words: what was found, what was set aside, and what to run next."""

from collections.abc import Mapping, Sequence
from typing import Any

from mismatch_audit.checks.mismatch.keys import ShareKeys, VerdictKeys
from mismatch_audit.core.blocks import Number, Text
from mismatch_audit.core.naming import image_path, pair_title, split_names
from mismatch_audit.core.suggest import DATA_OPTIONS, FEATURE_OPTIONS, suggest
from mismatch_audit.repair.advice import classes_differ, repair
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.words import counted, short_name
from mismatch_audit.stats.verdict.judge import FEWEST_TO_CLEAR

VERDICTS = {True: "mismatch", False: "no mismatch found", None: "too little data"}
P_EXPLAINED = (
    "p is the chance that a random split of the same images would differ as much. Under alpha, which --alpha sets, "
    "that is a mismatch."
)


def p_text(p: float | None) -> str:
    if p is None:
        return "unknown"
    return f"{p:.2g}" if p >= 1e-300 else "under 1e-300"


def p_cell(p: float | None) -> Number | None:
    return None if p is None else Number(p, p_text(p))


def cautions(pairs: Sequence[VerdictKeys]) -> list[Text]:
    """The notes on the pairs of one dataset, and what their tests left out."""
    name = short_name(pairs[0]["dataset"])
    found = [Text(f"{name}: {note}", "warning") for note in pairs[0]["notes"]]
    for pair in pairs:
        found += [Text(f"{pair_title(pair)}: {note}", "warning") for note in _set_aside(pair)]
        if used := _images_used(pair):
            found.append(Text(f"{pair_title(pair)}: {used}", "note"))
    return found


def _images_used(entry: VerdictKeys) -> str:
    """Nothing if the test used all that were drawn."""
    drawn = entry.get("n_drawn", entry["n_tested"] + entry["copies"])
    if drawn == entry["n_tested"]:
        return ""
    exact, near = entry["copies"], entry.get("near_copies", 0)
    why = []
    if exact or near:
        why.append(f"copies count once ({exact:,} exact and {near:,} near ones were left out)")
    if cap := entry.get("group_cap"):
        why.append(f"the splits' groups differ in size, so each gave at most {counted(cap, 'image')}")
    elif entry["n_tested"] < drawn - exact - near:
        why.append("it needs an image's class on both sides, and its group on one")
    return f"The test used {entry['n_tested']:,} of the {drawn:,} images drawn: {'; '.join(why)}."


def _set_aside(entry: VerdictKeys) -> list[str]:
    notes = []
    if shift := entry["label_shift"]:
        reference, query = split_names(entry)
        for split, lone in ((reference, shift["only_in_train"]), (query, shift["only_in_test"])):
            if lone:
                notes.append(f"Classes found only in {split}: {listing(lone, 20)}.")
    if across := entry.get("pictures_across", entry["copies_across"]):
        notes.append(
            f"{counted(across, 'picture was', 'pictures were')} drawn from both splits; "
            "`audit leaks` counts among all images."
        )
    if entry["shared_groups"]:
        notes.append(
            f"Leakage: {counted(entry['shared_groups'], 'group has', 'groups have')} images in both splits. "
            "The test on images leaves them out, and `audit split` keeps each group on one side."
        )
    return notes


def sentence(
    entry: VerdictKeys, options: Mapping[str, Any], effect: str = "", dataset: str | None = None
) -> Text:
    """`effect` is a sentence on the size of the difference."""
    name = pair_title(entry, dataset)
    if entry["mismatch"] is None:
        return Text(f"{name}: too little data. {remedy(entry, options)}", "warning")
    if not entry["mismatch"]:
        return Text(f"{name}: no mismatch found (p = {p_text(entry['p_value'])}). {effect}".strip(), "clear")
    return Text(f"{name}: mismatch: {', and '.join(causes(entry))}. {effect}".strip(), "finding")


def remedy(entry: VerdictKeys, options: Mapping[str, Any]) -> str:
    """What to do about a verdict of too little data."""
    if options["permutations"] + 1 < 1 / entry["image_alpha"]:
        return f"The test could never reject at alpha {options['alpha']:g}. Raise --permutations."
    more = "The test needs more distinct images, or groups, of classes in both splits."
    if "n_independent" not in entry:
        return more
    train, test = entry["n_independent"]
    reference, query = split_names(entry)
    return f"With copies and groups counted once, {query} has {test:,} and {reference} {train:,}. {more}"


def images_were_tested(entry: VerdictKeys) -> bool:
    """Whether finding no difference in them means anything."""
    enough = min(entry.get("n_independent", [FEWEST_TO_CLEAR])) >= FEWEST_TO_CLEAR
    return enough and entry["smallest_p"] <= entry["image_alpha"] * (1 + 1e-9)


def causes(entry: VerdictKeys, *, with_p: bool = True) -> list[str]:
    """Each reason of a mismatch, as a clause."""

    def p(value: float | None) -> str:
        return f" (p = {p_text(value)})" if with_p else ""

    reference, query = split_names(entry)
    shift = entry["label_shift"]
    found = []
    if repeated := entry.get("repeated"):
        other = reference if repeated["split"] == query else query
        found.append(
            f"one image, {image_path(repeated)}, is {repeated['share']:.0%} of {repeated['split']} "
            f"and {repeated['other_share']:.0%} of {other}"
        )
    if "images" in entry["reasons"]:
        theirs = f"{reference} images of their class" if shift else f"{reference} images"
        found.append(f"{query} images differ from {theirs}{p(entry['p_value'])}")
    if (annotated := entry.get("annotation_shift")) and annotated["material"]:
        found.append(
            f"the annotations differ{p(annotated['p_value'])}: {_share_text(entry, annotated['shares'][0])}"
        )
    if shift and classes_differ(entry):
        found.append(
            f"the class proportions differ by {shift['total_variation']:.1%} (at least {shift['lower_bound']:.1%})"
        )
    return found


def _share_text(entry: VerdictKeys, share: ShareKeys) -> str:
    reference, query = split_names(entry)
    return f"{share['name']} are {share['train']:.1%} in {reference} and {share['test']:.1%} in {query}"


def reservations(pairs: Sequence[VerdictKeys], options: Mapping[str, Any]) -> list[Text]:
    """What could make a mismatch among these pairs of one dataset a false alarm."""
    found, flagged = [], [pair for pair in pairs if pair["mismatch"]]
    if any(pair["reasons"] != ["repeats"] for pair in flagged) and not pairs[0]["grouped"]:
        found.append(
            "This assumes independent images: if several share a patient, video or photo, pass --groups."
        )
    smallest = min((pair.get("corrected_p_value", 0) for pair in flagged), default=0)
    if smallest > options["alpha"] * (1 + 1e-9):
        found.append(
            f"Among {len(pairs)} pairs, chance can give that: corrected for their number, p is {p_text(smallest)}, "
            "so --fail-on-mismatch passes."
        )
    return [Text(text, "note") for text in found]


def _worst(pairs: Sequence[VerdictKeys]) -> VerdictKeys:
    return max(pairs, key=lambda pair: (bool(pair["mismatch"]), bool(pair["shared_groups"])))


def next_steps(
    pairs: Sequence[VerdictKeys], options: Mapping[str, Any], *, explained: bool = False
) -> list[Text]:
    """What to run next on the dataset that has the worst of these pairs."""
    entry = _worst(pairs)
    name = entry["dataset"]
    steps = []
    if entry["mismatch"] and not explained:
        steps += [
            Text("See how the splits differ:"),
            suggest("explain", name, options, DATA_OPTIONS + FEATURE_OPTIONS),
        ]
    if entry["mismatch"] or entry["shared_groups"]:
        return steps + repair([pair for pair in pairs if pair["dataset"] == name], None, options)
    return [
        Text("Next, look for images that are in two splits:"),
        suggest("leaks", name, options, DATA_OPTIONS),
    ]
