"""Which splits hold augmentations. In train they are normal; a held-out split should have none."""

import numpy as np

from mismatch_audit.checks.groups.keys import AugmentedSplit
from mismatch_audit.copies.augmentations import KnownBy, is_trained_on
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.finding import Cure, Finding
from mismatch_audit.data.names import UNSPLIT
from mismatch_audit.runtime.words import capital, counted, spoken

_EVIDENCE: dict[KnownBy, str] = {
    "names": "are named like {}",
    "versions": "are Roboflow's versions of a photo",
    "wedges": "have the blank corners of a turned or sheared photo, as {} has",
}


def augmented_splits(audit: Audit) -> list[AugmentedSplit]:
    dataset = audit.dataset
    if "groups" not in audit.checks or (found := audit.augmentations) is None:
        return []
    in_train = np.array(list(map(is_trained_on, dataset.split_names)))[dataset.splits]
    photos = (~found.augmented).sum() + len(found.stand_ins(np.arange(len(dataset))))
    can_be_redrawn = (
        found.augmented[in_train].any() and (~found.augmented).sum() >= photos * (~in_train).mean()
    )
    splits: list[AugmentedSplit] = []
    for split in dataset.split_sizes:
        rows = dataset.rows_of(split)
        if len(augmented := rows[found.augmented[rows]]):
            splits.append(
                {
                    "split": split,
                    "images": len(rows),
                    "augmented": len(augmented),
                    "known_by": found.known_by,
                    "example": dataset.images.name_or_row(augmented[0]).removeprefix(f"{split}/"),
                    "held_out": not is_trained_on(split),
                    "has_originals": found.to_compare(rows)[1],
                    "can_be_redrawn": bool(can_be_redrawn),
                }
            )
    return splits


def augmented_finding(entry: AugmentedSplit) -> Finding:
    split, count = entry["split"], entry["augmented"]
    subject = "The dataset" if split == UNSPLIT else capital(spoken(split))
    sign = _EVIDENCE[entry["known_by"]].format(entry["example"])
    evidence = f"{count:,} of its {counted(entry['images'], 'image')} {sign}"
    if entry["held_out"]:
        message = f"{subject} is augmented, so its score is not one on real photos: {evidence}."
    elif split == UNSPLIT:
        message = f"{subject} is augmented: {evidence}."
    elif entry["has_originals"]:
        message = f"{subject} is augmented, which is normal: {evidence}. Its originals stand for it in a mismatch test."
    else:
        message = f"{subject} is augmented, which is normal: {evidence}. No original can be told apart."
    return Finding(
        "groups",
        "warn" if entry["held_out"] else "note",
        f"{message} If that is wrong, pass --ignore groups.",
        count,
        [split],
        cure=Cure.REDRAW if entry["held_out"] and entry["can_be_redrawn"] else None,
        rules_out_folds=True,  # every fold is held out, so folds would lose the augmentations
    )
