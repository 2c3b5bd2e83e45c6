"""How the splits differ, in words. Where the verdict found nothing, there is no story."""

from collections.abc import Sequence

from mismatch_audit.checks.mismatch import words as verdict
from mismatch_audit.checks.mismatch.keys import (
    ColumnEffect,
    CoverageKeys,
    ExplainEntry,
    OverallEffect,
)
from mismatch_audit.checks.mismatch.kinds import kinds_sentence, telling_kinds
from mismatch_audit.core.naming import spoken_names
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.words import capital

_FINDINGS_TOLD = 3


def story(entry: ExplainEntry) -> list[str]:
    """Sentences, the most telling first. The verdict's own causes are not repeated."""
    if cause := entry.get("wrong_labels"):
        return [cause]
    told = _columns_story(entry)
    if "images" in entry["reasons"]:
        return [*told, *_images_story(entry)]
    if not entry["mismatch"]:
        return told
    if not verdict.images_were_tested(entry):
        return [*told, "There are too few independent images to say whether they differ in other ways."]
    where = "Within classes" if entry["label_shift"] else "In the images themselves"
    return [*told, f"{where}, no {'other ' if entry.get('repeated') else ''}difference was found."]


def headline(entry: ExplainEntry) -> list[str]:
    """What a finding says of how the images differ: the story's first sentence, and the kinds unless a column tells."""
    if "images" not in entry["reasons"]:
        return []
    kinds = [] if entry.get("columns") else telling_kinds(entry)
    return list(dict.fromkeys([story(entry)[0], *([kinds_sentence(kinds, entry)] if kinds else [])]))


def _columns_story(entry: ExplainEntry) -> list[str]:
    largest: dict[str, ColumnEffect] = {}  # by column; the largest excess comes first
    for each in entry.get("columns", []):
        largest.setdefault(each["column"], each)
    return [_column_sentence(each, entry) for each in list(largest.values())[:_FINDINGS_TOLD]]


def _column_sentence(effect: ColumnEffect, entry: ExplainEntry) -> str:
    reference, query = spoken_names(entry)
    column, value = effect["column"].removeprefix("the column "), effect["value"]
    if not effect.get("in_names"):
        images = f"Images with no {column}" if value == "empty" else f"Images whose {column} is {value}"
    elif value == "empty":
        images = f"Images that are not related by {column}"
    else:
        images = f"Images with {value} in their path"
    sampled = effect.get("n_test", entry["n_test"]) < entry["n_test"]
    shares = f"{effect['test']:.0%} of {query} and {effect['train']:.0%} of {reference}"
    return f"{images} are {shares}{', in a random sample' if sampled else ''}."


def _images_story(entry: ExplainEntry) -> list[str]:
    reference, query = spoken_names(entry)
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
        told.append(f"{capital(query)} images {first}{where}.")
        if rest:
            told.append(f"{capital(query)} images also {'; '.join(rest[: _FINDINGS_TOLD - 1])}.")
    apart = [c for c in classes if c["significant"] or c["properties"][0]["significant"]]
    if 0 < len(apart) < len(classes):
        own = apart[0]["properties"][0]
        how = f": there, {query} images {own['wording']}" if own["significant"] else ""
        sentence = f"The class that differs most is {apart[0]['name']}{how}."
        if len(apart) > 1:
            sentence += f" These differ too: {listing(c['name'] for c in apart[1:])}."
        # A change in one class shows weakly in the whole, and is then the cause and not a detail.
        if not found or own["z"] > found[0]["z"]:
            told.insert(0, sentence)
        else:
            told.append(sentence)
    if kinds := telling_kinds(entry):
        # A missing kind moves the properties a little too, and is then their cause.
        after_property = found and found[0]["z"] > kinds[0]["z"]
        told.insert(1 if after_property else 0, kinds_sentence(kinds, entry))
    if not told:
        told.append("No single property or class accounts for it.")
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
