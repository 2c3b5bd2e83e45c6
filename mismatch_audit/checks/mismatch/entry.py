"""A verdict as the keys of a result."""

from mismatch_audit.checks.labels.check import labels_as_cause
from mismatch_audit.checks.mismatch.keys import AugmentedTrain, RepeatedImage, VerdictKeys
from mismatch_audit.checks.mismatch.labels import annotation_keys, label_keys
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.description import modes_of, pair_keys
from mismatch_audit.core.draws import Draw, Judged
from mismatch_audit.core.shown import shown_images


def verdict_keys(judged: Judged) -> VerdictKeys:
    pair, verdict, selection = judged.draw.pair, judged.verdict, judged.verdict.selection
    return {
        **pair_keys(pair.dataset, pair.reference, pair.query),
        "mismatch": verdict.mismatch,
        "reasons": list(verdict.reasons),
        "p_value": verdict.p_value,
        "corrected_p_value": judged.corrected_p_value,
        "image_alpha": verdict.image_alpha,
        "smallest_p": verdict.smallest_p,
        "statistics": verdict.statistics,
        "n_drawn": selection.drawn,
        "n_tested": len(selection.positions),
        "n_independent": list(selection.pool.groups_a_side),
        "group_cap": selection.group_cap,
        "repeated": _repeated(judged),
        "label_shift": label_keys(verdict, pair),
        "annotation_shift": annotation_keys(judged),
        "modes": modes_of(pair.dataset, judged.measurements, judged.draw.rows),
        "grouped": judged.sample.groups is not None,
        "shared_groups": selection.shared_groups,
        "copies": selection.copies,
        "copies_across": selection.copies_across,
        "near_copies": selection.near_copies,
        "pictures_across": selection.pictures_across,
        "augmented": _augmented(judged.draw),
    }


def wrong_labels(judged: Judged, audit: Audit) -> str | None:
    return labels_as_cause(audit, judged.draw) if "images" in judged.verdict.reasons else None


def _augmented(draw: Draw) -> AugmentedTrain | None:
    if draw.with_augmentations is None:
        return None
    return {"n_compared": len(draw.pair.reference_rows), "originals": draw.of_originals}


def _repeated(judged: Judged) -> RepeatedImage | None:
    if (repeat := judged.verdict.repeat) is None:
        return None
    draw, measurements = judged.draw, judged.measurements
    [image] = shown_images(draw.pair.dataset, measurements, draw.for_verdict[[repeat.position]])
    return {
        **image,
        "split": draw.pair.query if repeat.in_test else draw.pair.reference,
        "share": repeat.share,
        "other_share": repeat.other_share,
        "p_value": repeat.p_value,
    }
