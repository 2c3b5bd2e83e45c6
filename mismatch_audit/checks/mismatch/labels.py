"""What the verdict found in labels, annotations, targets and masks, as the keys of a result."""

from collections.abc import Sequence

import numpy as np

from mismatch_audit.checks.mismatch.keys import AnnotationShiftKeys, LabelShiftKeys, ShareKeys
from mismatch_audit.core.draws import Judged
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


def annotation_keys(judged: Judged) -> AnnotationShiftKeys | None:
    shift, objects, in_test = judged.verdict.annotation_shift, judged.sample.objects, judged.sample.in_test
    if shift is None or objects is None:
        return None
    names = annotations.names if (annotations := judged.draw.pair.annotations) else ()

    def keys(share: Share) -> ShareKeys:
        found: ShareKeys = {
            "kind": share.kind,
            "name": _share_name(share, objects, names),
            "train": share.train,
            "test": share.test,
            "lower_bound": share.lower_bound,
        }
        if objects.quantities and share.kind in ("target", "mask"):
            values = objects.quantities.values[:, share.column]
            found["quantity"] = objects.quantities.names[share.column]
            found["means"] = [float(np.nanmean(values[side])) for side in (~in_test, in_test)]
        return found

    surest = sorted(shift.shares, key=lambda share: (-share.lower_bound, -abs(share.test - share.train)))
    used = judged.verdict.selection.label_rows
    if objects.quantities and not names:
        used = used[np.isfinite(objects.quantities.values[used]).any(axis=1)]
    train_objects, test_objects = np.bincount(in_test[objects.images], minlength=2).tolist()
    return {
        "p_value": shift.p_value,
        "material": shift.material,
        "n_images": np.bincount(in_test[used], minlength=2).tolist(),
        "first_share_of_all": list(measured_on(surest[0], objects, in_test)) if surest else None,
        "train_objects": train_objects,
        "test_objects": test_objects,
        "shares": list(map(keys, surest)),
    }


def _share_name(share: Share, objects: Objects, labels: Sequence[str]) -> str:
    if share.kind == "label":
        return f"images with {labels[int(share.value)]}"
    if share.kind == "count":
        return f"images with {share.value + 1:g} or more {'label' if objects.boxes is None else 'object'}s"
    if share.kind == "size":
        return f"boxes over {share.value:.1%} of the image's side"
    if share.kind == "shape":
        return f"boxes with width / height over {share.value:g}"
    assert objects.quantities is not None
    name = objects.quantities.names[share.column]
    if share.kind == "target":
        return f"images with {name} over {share.value:g}"
    return f"images with {name}" + (
        f" in over {100 * share.value:.3g}% of their pixels" if share.value else ""
    )
