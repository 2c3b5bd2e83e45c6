"""The run of `mismatch`, its findings and its evidence."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, cast

from mismatch_audit.checks.labels.check import FIX_BY_HAND
from mismatch_audit.checks.mismatch import impact_words, words
from mismatch_audit.checks.mismatch.consequences import consequences
from mismatch_audit.checks.mismatch.entry import verdict_keys
from mismatch_audit.checks.mismatch.evidence import annotation_table, differences
from mismatch_audit.checks.mismatch.explanation import explanation
from mismatch_audit.checks.mismatch.keys import ExplainEntry, FidEntry, MismatchEntry, VerdictKeys
from mismatch_audit.checks.mismatch.kinds import kind_rows
from mismatch_audit.checks.mismatch.story import headline
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.blocks import Block, Text
from mismatch_audit.core.check import Check, Given, Skipped, require_weights
from mismatch_audit.core.draws import Judged, wanted_by
from mismatch_audit.core.finding import Cure, Finding, Row
from mismatch_audit.core.keys import NamedImage
from mismatch_audit.core.naming import image_path, numbered_suffix, pairs_of, split_names, spoken_names
from mismatch_audit.core.options.shared import VerdictOptions
from mismatch_audit.data.names import UNSPLIT
from mismatch_audit.data.table.comparison import every_pair
from mismatch_audit.measure.measurements import Wanted
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.words import capital, counted

_INDEPENDENT = "The mismatch assumes independent images. If several share a patient or video, pass --groups."


def wanted(audit: Audit) -> Wanted:
    if not every_pair(audit.dataset):
        raise Skipped(
            "it has no splits" if UNSPLIT in audit.dataset.split_names else "it has no two splits to compare"
        )
    require_weights(audit)
    return wanted_by(audit.draws)


def run(audit: Audit) -> MismatchEntry:
    def pair_entry(judged: Judged) -> MismatchEntry:
        assert isinstance(audit.options, VerdictOptions)
        found = {**verdict_keys(judged), **consequences(judged, audit.measurements, audit.options.seed)}
        if judged.verdict.mismatch is not False:
            found |= explanation(judged, audit)
        return cast(MismatchEntry, found)

    main, *others = map(pair_entry, audit.verdicts)
    main["others"] = others
    return main


def as_entry(*parts: Mapping[str, Any]) -> MismatchEntry:
    """The entry of this check from that of `fid`, of `explain`, or of both."""
    merged = [
        {key: value for pair in same_pair for key, value in pair.items()}
        for same_pair in zip(*([part, *part.get("others", [])] for part in parts), strict=True)
    ]
    return cast(MismatchEntry, merged[0] | {"others": merged[1:]})


def _explained(pair: MismatchEntry) -> ExplainEntry | None:
    return cast(ExplainEntry, pair) if "auc" in pair else None


def findings(entry: MismatchEntry, options: Given) -> Iterator[Finding | Skipped]:
    pairs = pairs_of(entry)
    for pair in pairs:
        if pair["mismatch"]:
            yield _mismatch(pair, len(pairs), options["alpha"])
        yield from _unseen_classes(pair)
        yield from _outliers(pair)
    if undecided := [words.why_no_verdict(pair, options) for pair in pairs if pair["mismatch"] is None]:
        more = f", and {counted(len(undecided) - 1, 'more pair')}" if len(set(undecided)) > 1 else ""
        yield Skipped(undecided[0] + more)


def verdict_texts(entry: MismatchEntry, options: Given) -> Iterator[str]:
    """For each pair, its verdict in the words of its finding."""
    pairs = pairs_of(entry)
    for pair in pairs:
        if pair["mismatch"] is None:
            yield f"{capital(words.why_no_verdict(pair, options))}."
        elif pair["mismatch"]:
            yield _mismatch(pair, len(pairs), options["alpha"]).message
        else:
            yield words.cleared_text(pair)


def _mismatch(pair: MismatchEntry, n_pairs: int, alpha: float) -> Finding:
    splits, count = split_names(pair), pair["n_test"]
    sentences = [f"{capital(cause)}." for cause in words.causes(pair)]
    explained = _explained(pair)
    sentences += headline(explained) if explained else filter(None, [pair.get("wrong_labels")])
    rows = kind_rows(explained) if explained else []
    corrected = pair.get("corrected_p_value", 0)
    if corrected > alpha * (1 + 1e-9):  # so that rounding cannot lose a p-value equal to alpha
        chance = (
            f"Among {n_pairs} pairs of splits that may be chance: corrected, {words.p_clause(corrected)}."
        )
        return Finding("mismatch", "warn", " ".join([*sentences, chance]), count, splits, rows)
    if pair.get("wrong_labels"):
        return Finding("mismatch", "fail", " ".join(sentences), count, splits, by_hand=FIX_BY_HAND)
    if (augmented := pair.get("augmented")) and not augmented["originals"] and not _differs_anyway(pair):
        doubt = "That may be the augmentation alone, which is normal."
        return Finding("mismatch", "warn", " ".join([*sentences, doubt]), count, splits)
    message = " ".join([*sentences, impact_words.impact_text(pair)]).strip()
    failure = partial(Finding, "mismatch", "fail", message, count, splits, rows)
    if repeated := pair.get("repeated"):
        by_hand = f"Replace or remove the copies of {image_path(repeated)}. A new split would only move them."
        rows.insert(0, _row(repeated, repeated["split"], "repeated throughout its split"))
        return failure(by_hand=by_hand)
    if on_masks := words.unlike_masks(pair):
        return failure(by_hand=on_masks)
    caveat = None if pair["grouped"] else _INDEPENDENT
    # A remix keeps each split's class counts, so only a difference in its images is chance.
    by_chance = pair.get("drawn_by") == "split" or (
        pair.get("drawn_by") == "remix" and not words.classes_differ(pair)
    )
    if by_chance:
        why_none = (
            f"This split was drawn at random by `audit {pair['drawn_by']}`, so its mismatch is chance, which flags "
            f"up to {100 * alpha:g}% of draws. Keep it: drawing again until one passes proves nothing."
        )
        return failure(why_no_cure=why_none)
    if pair.get("drawn_by") == "forced":
        why_none = "One group is too large for a random split, so any new split will differ too. That takes more data."
        return failure(why_no_cure=why_none)
    return failure(cure=Cure.REDRAW, caveat=caveat)


def _differs_anyway(pair: VerdictKeys) -> bool:
    """In a way that augmenting does not explain."""
    shift = pair.get("annotation_shift")
    targets_differ = bool(shift and shift["material"] and shift["shares"][0]["kind"] == "target")
    return words.classes_differ(pair) or targets_differ or bool(pair.get("repeated"))


def _unseen_classes(pair: VerdictKeys) -> Iterator[Finding]:
    if not (shift := pair["label_shift"]):
        return
    (reference, query), splits = spoken_names(pair), split_names(pair)
    if lone := shift["only_in_test"]:
        message = f"{capital(query)} has {counted(len(lone), 'class', 'classes')} that {reference} lacks"
        yield Finding("mismatch", "warn", f"{message}: {listing(lone, 3)}.", len(lone), splits)
    if lone := shift["only_in_train"]:
        message = f"{capital(query)} lacks {len(lone):,} of the classes of {reference}"
        yield Finding("mismatch", "note", f"{message}: {listing(lone, 3)}.", len(lone), splits)


def _outliers(pair: MismatchEntry) -> Iterator[Finding]:
    if not (outliers := pair.get("outliers")) or not (search := pair["outlier_search"]):
        return
    (reference, query), splits = spoken_names(pair), split_names(pair)
    among = f"{search['n_test']:,} {query} images" + (" drawn" if search["n_test"] < pair["n_test"] else "")
    verb = "is" if len(outliers) == 1 else "are"
    names = listing(map(image_path, outliers), 1)
    message = f"{len(outliers):,} of {among} {verb} unlike anything in {reference}: {names}."
    rows = [_row(image, splits[1], f"unlike anything in {reference}") for image in outliers]
    yield Finding("mismatch", "note", message, len(rows), splits, rows)


def _row(image: NamedImage, split: str, detail: str) -> Row:
    return Row({"split": split, "index": image["index"], "path": image["path"]}, detail=detail)


def leaks_among_the_drawn(entry: MismatchEntry) -> Iterator[Finding]:
    """What a verdict met of leaks. It is for `fid` and `explain`, which run no check for them."""
    if augmented := entry.get("augmented"):
        count, train = augmented["n_compared"], split_names(entry)[0]
        kind = f"its {counted(count, 'original')}" if augmented["originals"] else "one version of each photo"
        message = f"{capital(train)} is augmented, so the verdict is on {kind}."
        yield Finding("groups", "note", message, count, [train])
    for pair in pairs_of(entry):
        (reference, query), splits = spoken_names(pair), split_names(pair)
        if count := pair.get("pictures_across", pair["copies_across"]):
            subject = counted(count, "picture lies", "pictures lie")
            yield Finding(
                "copies", "warn", f"At least {subject} in both {query} and {reference}.", count, splits
            )
        if count := pair["shared_groups"]:
            subject = counted(count, "group lies", "groups lie")
            message = f"{subject} in both {query} and {reference}. The test on images leaves those out."
            yield Finding("groups", "warn", message, count, splits)


def tested(pairs: Sequence[FidEntry | MismatchEntry]) -> Iterator[Block]:
    """What each verdict rests on, and the images that stand out."""
    yield Text(words.P_EXPLAINED, "note")
    yield from words.images_used(pairs)
    for place, pair in enumerate(pairs):
        yield from annotation_table(pair, numbered_suffix(place))
        yield from impact_words.outlier_limit(pair)
        yield from impact_words.galleries(pair, numbered_suffix(place))


def evidence(entry: MismatchEntry) -> Iterator[Block]:
    pairs = pairs_of(entry)
    yield from (Text(words.cleared_text(pair)) for pair in pairs if pair["mismatch"] is False)
    for pair in pairs:
        if (explained := _explained(pair)) and (pair["mismatch"] or explained.get("columns")):
            yield from differences(explained, is_main=pair is entry)
    yield from tested(pairs)


CHECK = Check("mismatch", "Is there a mismatch?", run, findings, evidence, wanted)
