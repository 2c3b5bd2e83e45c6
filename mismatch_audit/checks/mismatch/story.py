"""How the splits differ, in words. Where the verdict found nothing, there is no story."""

from collections.abc import Sequence

import numpy as np

from mismatch_audit.checks.mismatch import words as verdict
from mismatch_audit.checks.mismatch.keys import CoverageKeys, ExplainEntry, LabelShiftKeys, OverallEffect
from mismatch_audit.core.blocks import Text
from mismatch_audit.core.naming import split_names
from mismatch_audit.repair.advice import classes_differ
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.words import capital

_FINDINGS_TOLD = 3


def story(entry: ExplainEntry, *, with_effects: bool = True) -> list[Text]:
    if entry["mismatch"] is None:
        return [Text(sentence) for sentence in _columns_story(entry)]
    if not entry["mismatch"]:
        return [Text("No difference between the splits was found, so there is nothing to explain.")]
    if "images" in entry["reasons"]:
        told = _images_story(entry, with_effects)
    elif not verdict.images_were_tested(entry):
        told = ["There are too few independent images to say whether they differ in other ways."]
    else:
        where = "Within classes" if entry["label_shift"] else "In the images themselves"
        told = [f"{where}, no {'other ' if entry.get('repeated') else ''}difference was found."]
    if entry["label_shift"] and classes_differ(entry):
        name, train, test = class_shares(entry["label_shift"])[0]
        reference, query = split_names(entry)
        told.append(
            f"The largest change in proportion is {name}: {train:.1%} of {reference}, {test:.1%} of {query}."
        )
    return [Text(sentence) for sentence in (*_columns_story(entry), *told)]


def _columns_story(entry: ExplainEntry) -> list[str]:
    reference, query = split_names(entry)
    # Each column's first value: in reverse, it is the one that is written last.
    largest = {each["column"]: each for each in reversed(entry.get("columns", []))}
    return [
        f"By {each['column']}, {each['value']} is {each['test']:.0%} of {query} and {each['train']:.0%} of {reference}."
        for each in sorted(largest.values(), key=lambda each: each["train"] - each["test"])[:_FINDINGS_TOLD]
    ]


def _images_story(entry: ExplainEntry, with_effects: bool) -> list[str]:
    def effect(size: float) -> str:
        return f" (effect {size:+.2f})" if with_effects else ""

    reference, query = split_names(entry)
    classes = entry["classes"]
    told = []
    found = _significant(entry["properties"]) or _significant(entry["traces"])
    if found:
        first, *rest = dict.fromkeys(str(p["wording"]) for p in found)
        agreeing = found[0]["classes_agreeing"]
        if len(classes) < 2:
            where = ""
        elif agreeing == len(classes):
            where = ", in every class"
        else:
            where = f", in {agreeing} of {len(classes)} classes"
        told.append(f"{capital(query)} images {first}{where}{effect(found[0]['effect'])}.")
        if rest:
            told.append(f"They also {'; '.join(rest[: _FINDINGS_TOLD - 1])}.")
    apart = [c for c in classes if c["significant"] or c["properties"][0]["significant"]]
    if 0 < len(apart) < len(classes):
        own = apart[0]["properties"][0]
        how = f": there, {query} images {own['wording']}{effect(own['effect'])}" if own["significant"] else ""
        sentence = f"The class that differs most is {apart[0]['name']}{how}."
        if len(apart) > 1:
            sentence += f" These differ too: {listing(c['name'] for c in apart[1:])}."
        # A change in one class shows weakly in the whole, and is then the cause and not a detail.
        if not found or own["z"] > found[0]["z"]:
            told.insert(0, sentence)
        else:
            told.append(sentence)
    if not told:
        told.append("No single property or class accounts for it. The galleries of -o may show what does.")
    if covered := entry["coverage"]:
        told.append(_coverage_sentence(covered, reference, query))
    return told


def _significant(effects: Sequence[OverallEffect]) -> list[OverallEffect]:
    return [effect for effect in effects if effect["significant"]]


def _coverage_sentence(covered: CoverageKeys, reference: str, query: str) -> str:
    if covered["outside"] and covered["narrower"]:
        return (
            f"{capital(query)} lies partly outside {reference}, and misses a part of it: precision and "
            "recall are both low."
        )
    if covered["outside"]:
        return f"{capital(query)} lies partly outside {reference}: precision is below its baseline, and recall is not."
    if covered["narrower"]:
        return (
            f"{capital(query)} covers a narrower part of {reference}: recall is below its baseline, and "
            "precision is not."
        )
    return f"Precision and recall do not show that {query} is narrower than {reference}, or outside it."


def class_shares(shift: LabelShiftKeys) -> list[tuple[str, float, float]]:
    """Each class with its share of train and of test, the largest change first."""
    train, test = (
        np.divide(counts, sum(counts)).tolist() for counts in (shift["train_counts"], shift["test_counts"])
    )
    return sorted(zip(shift["classes"], train, test, strict=True), key=lambda row: -abs(row[1] - row[2]))
