"""The verdict in words: what was found, and on which images."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mismatch_audit.checks.mismatch.keys import LabelShiftKeys, ShareKeys, VerdictKeys
from mismatch_audit.core.blocks import Number, Text
from mismatch_audit.core.naming import image_path, pair_title, spoken_names
from mismatch_audit.runtime.words import counted, spoken
from mismatch_audit.stats.verdict.judge import FEWEST_TO_CLEAR

_LIKE_MEANS = 0.8  # as the ratio of the smaller to the larger
VERDICTS = {True: "mismatch", False: "no mismatch found", None: "too little data"}
P_EXPLAINED = (
    "p is the chance that a random split of the same images would differ as much. Under alpha, which --alpha sets, "
    "that is a mismatch."
)


def p_text(p: float | None) -> str:
    if p is None:
        return "unknown"
    return f"{p:.2g}" if p >= 1e-300 else "under 1e-300"


def p_clause(p: float | None) -> str:
    text = p_text(p)
    return f"p {text}" if text.startswith("under") else f"p = {text}"


def p_cell(p: float | None) -> Number | None:
    return None if p is None else Number(p, p_text(p))


def classes_differ(entry: VerdictKeys) -> bool:
    shift = entry["label_shift"]
    return shift is not None and shift.get("material", "labels" in entry["reasons"])


def class_shares(shift: LabelShiftKeys) -> list[tuple[str, float, float]]:
    """Each class with its share of train and of test, the largest change first."""
    train, test = (
        np.divide(counts, sum(counts)).tolist() for counts in (shift["train_counts"], shift["test_counts"])
    )
    return sorted(zip(shift["classes"], train, test, strict=True), key=lambda row: -abs(row[1] - row[2]))


def images_used(pairs: Sequence[VerdictKeys]) -> list[Text]:
    """A note on each pair whose test could not use all the images that were drawn."""
    return [Text(f"{pair_title(pair)}: {used}", "note") for pair in pairs if (used := _images_used(pair))]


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


def why_no_verdict(entry: VerdictKeys, options: Mapping[str, Any]) -> str:
    """A clause."""
    reference, query = spoken_names(entry)
    if options["permutations"] + 1 < 1 / entry["image_alpha"]:
        return f"the test could never reject at alpha {options['alpha']:g}; raise --permutations"
    text = f"too little data to compare {query} with {reference}"
    if "n_independent" not in entry:
        return text
    train, test = entry["n_independent"]
    units = "groups" if entry["grouped"] else "distinct images"
    return f"{text} ({test:,} and {train:,} usable {units})"


def cleared_text(entry: VerdictKeys) -> str:
    reference, query = spoken_names(entry)
    p = f"{p_clause(entry['p_value'])}; it takes {entry['image_alpha']:.2g} or less"
    return f"No mismatch was found between {query} and {reference} ({p})."


def images_were_tested(entry: VerdictKeys) -> bool:
    """Whether finding no difference in them means anything."""
    enough = min(entry.get("n_independent", [FEWEST_TO_CLEAR])) >= FEWEST_TO_CLEAR
    return enough and entry["smallest_p"] <= entry["image_alpha"] * (1 + 1e-9)


def _share_clause(share: ShareKeys, shares: str, reference: str, query: str) -> str:
    """A mask value is told by its share of all pixels, unless that hides the difference."""
    clause = f"{share['name']} are {shares}"
    if "means" not in share:
        return clause
    train, test = share["means"]
    if share["kind"] == "target":
        return f"{clause}; its mean is {train:.4g} and {test:.4g}"
    if min(train, test) > _LIKE_MEANS * max(train, test):
        return clause
    return f"{share['quantity']} is {100 * train:.3g}% of the pixels in {reference} and {100 * test:.3g}% in {query}"


def unlike_masks(entry: VerdictKeys) -> str | None:
    """What to do first, if most masks of one split hold a value that none of the other's does."""
    shift, names = entry.get("annotation_shift"), spoken_names(entry)
    for share in shift["shares"] if shift and shift["material"] else ():
        if share["kind"] == "mask" and min(share["means"]) == 0 and share["train"] + share["test"] > 0.5:
            lacking = names[share["means"].index(0)]
            return (
                f"No image of {lacking} has {share['quantity']}. If its masks are placeholders or number the classes "
                "otherwise, --exclude or convert them, since a new split would mix them in. If not, run `audit split`."
            )
    return None


def causes(entry: VerdictKeys) -> list[str]:
    """Each reason of a mismatch, as a clause."""
    reference, query = spoken_names(entry)
    shift = entry["label_shift"]
    found = []
    if repeated := entry.get("repeated"):
        own = spoken(repeated["split"])
        other = reference if own == query else query
        about = "about " if entry.get("n_drawn", 0) < entry["n_train"] + entry["n_test"] else ""
        found.append(
            f"one image, {image_path(repeated)}, is {about}{repeated['share']:.0%} of {own} "
            f"and {repeated['other_share']:.0%} of {other}"
        )
    if (annotated := entry.get("annotation_shift")) and annotated["material"]:
        share = annotated["shares"][0]
        if of_all := annotated.get("first_share_of_all"):
            shares = f"{of_all[0]:.1%} in {reference} and {of_all[1]:.1%} in {query}"
        else:
            shares = f"{share['train']:.1%} in {reference} and {share['test']:.1%} in {query}, with copies counted once"
        found.append(_share_clause(share, shares, reference, query))
    if shift and classes_differ(entry):
        name, train, test = class_shares(shift)[0]
        found.append(
            f"the class proportions differ: {name} is {train:.1%} of {reference} and {test:.1%} of {query}"
        )
    if "images" in entry["reasons"]:
        theirs = (
            f"{reference} images of their class"
            if shift and len(shift["classes"]) > 1
            else f"{reference} images"
        )
        found.append(f"{query} images differ from {theirs} ({p_clause(entry['p_value'])})")
    return found
