"""The label check of Lu et al.: test images that most models get wrong are the ones to look at."""

from collections.abc import Mapping

import numpy as np

from mismatch_audit.core.result import thumbnail
from mismatch_audit.papers.gaps.data import Aligned, LabelledSplit
from mismatch_audit.papers.gaps.keys import LabelCheck, Suspect

THUMBNAILS = 40  # for each test set


def label_check(data: Aligned, scores: Mapping[str, np.ndarray]) -> list[LabelCheck]:
    """`scores` are (models, seeds, images, classes) for each cell."""
    checks: list[LabelCheck] = []
    for role, part in data.test.items():
        # Models that know the test set's own distribution err less for reasons other than the label.
        trained_on = ("tgt", "full", "src") if role == "tgt" else ("full", "src")
        cell = next(f"{on}_to_{role}" for on in trained_on if f"{on}_to_{role}" in scores)
        by_training = scores[cell].reshape(-1, *scores[cell].shape[2:])
        images = _suspects(part, by_training, data.class_names)
        checks.append({"dataset": part.dataset, "trainings": len(by_training), "images": images})
    return checks


def _suspects(part: LabelledSplit, scores: np.ndarray, class_names: tuple[str, ...]) -> list[Suspect]:
    """Most agreement on one wrong class first, then the lowest rank of the given label."""
    everyone = np.arange(len(part.labels))
    votes = np.zeros(scores.shape[1:], dtype=int)
    for predicted in scores.argmax(axis=-1):
        votes[everyone, predicted] += 1
    votes[everyone, part.labels] = 0
    wrong, agreeing = votes.sum(axis=1), votes.max(axis=1)
    outranked = (scores > scores[:, everyone, part.labels, None]).sum(axis=(0, 2))
    rows = [row for row in np.lexsort((-outranked, -wrong, -agreeing)) if 2 * wrong[row] > len(scores)]
    thumbnails = dict(enumerate(part.images.take(rows[:THUMBNAILS]).apply(thumbnail)))
    return [
        {
            "index": row,
            "file": part.images.name(row),
            "label": class_names[part.labels[row]],
            "predicted": class_names[votes[row].argmax()],
            "wrong": wrong[row],
            "agreeing": agreeing[row],
            "thumbnail": thumbnails.get(place),
        }
        for place, row in enumerate(rows)
    ]
