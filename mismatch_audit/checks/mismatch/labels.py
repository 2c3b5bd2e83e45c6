"""What the verdict found in labels and annotations, as the keys of a result."""

import numpy as np

from mismatch_audit.checks.mismatch.keys import AnnotationShiftKeys, LabelShiftKeys, ShareKeys
from mismatch_audit.data.table.comparison import Comparison
from mismatch_audit.stats.verdict.annotation_shift import Objects, Share, measured_on
from mismatch_audit.stats.verdict.judge import Verdict


def label_keys(verdict: Verdict, pair: Comparison) -> LabelShiftKeys | None:
    if pair.labels is None:
        return None
    names, shift = np.array(pair.class_names, dtype=object), verdict.label_shift
    train, test = (
        np.bincount(pair.labels[rows], minlength=len(names))
        for rows in (pair.reference_rows, pair.query_rows)
    )
    return {
        "p_value": shift.p_value if shift else None,
        "total_variation": shift.total_variation if shift else None,
        "lower_bound": shift.lower_bound if shift else None,
        "material": bool(shift and shift.material),
        "classes": names.tolist(),
        "train_counts": train.tolist(),
        "test_counts": test.tolist(),
        "only_in_train": names[test == 0].tolist(),
        "only_in_test": names[train == 0].tolist(),
    }


def annotation_keys(verdict: Verdict, pair: Comparison) -> AnnotationShiftKeys | None:
    shift, annotations = verdict.annotation_shift, pair.annotations
    if shift is None or annotations is None:
        return None
    noun = "label" if annotations.boxes is None else "object"

    def keys(share: Share) -> ShareKeys:
        if share.kind == "label":
            name = f"images with {annotations.names[int(share.value)]}"
        elif share.kind == "count":
            name = f"images with {share.value + 1:g} or more {noun}s"
        elif share.kind == "size":
            name = f"boxes over {share.value:.1%} of the image's side"
        else:
            name = f"boxes with width / height over {share.value:g}"
        return {
            "kind": share.kind,
            "name": name,
            "train": share.train,
            "test": share.test,
            "lower_bound": share.lower_bound,
        }

    in_train = int((annotations.images < len(pair.reference_rows)).sum())
    surest = sorted(shift.shares, key=lambda share: (-share.lower_bound, -abs(share.test - share.train)))
    in_test = np.arange(len(pair.rows)) >= len(pair.reference_rows)
    objects, used = (
        Objects(annotations.images, annotations.labels, annotations.boxes),
        verdict.selection.label_rows,
    )
    return {
        "p_value": shift.p_value,
        "material": shift.material,
        "n_images": np.bincount(in_test[used], minlength=2).tolist(),
        "first_share_of_all": list(measured_on(surest[0], objects, in_test)) if surest else None,
        "train_objects": in_train,
        "test_objects": len(annotations.images) - in_train,
        "shares": list(map(keys, surest)),
    }
