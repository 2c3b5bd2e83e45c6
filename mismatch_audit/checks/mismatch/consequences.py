"""What the difference between two splits does to a model's figures, and which images stand out: keys of `fid`."""

import numpy as np
import torch

from mismatch_audit.checks.mismatch.keys import Consequences, Impact, Outlier
from mismatch_audit.copies.related import joined_groups
from mismatch_audit.core.draws import Judged
from mismatch_audit.core.shown import named_image, shown_images
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.measure.properties import MEASURES, PROPERTIES
from mismatch_audit.runtime.devices import falls_back_to_cpu, without_tf32
from mismatch_audit.stats.impact import Difference, accuracy_drop, difference_within_classes
from mismatch_audit.stats.outliers import Outliers, find_outliers
from mismatch_audit.stats.verdict.permutation import make_pool
from mismatch_audit.stats.verdict.sample import Sample

UNUSUAL_SHOWN = 20
_PNG_SIZE = list(MEASURES).index("png size")


def consequences(judged: Judged, measurements: Measurements, seed: int) -> Consequences:
    sample, dataset = judged.sample, judged.draw.pair.dataset
    device = measurements.device
    keys: Consequences = {
        "impact": impact_of(sample, judged.verdict.selection.independent, seed, device),
        "outliers": [],
        "outlier_search": None,
    }
    if (found := outliers_of(sample, device)) is None:
        return keys
    in_test = sample.in_test[sample.rows]
    rows = judged.draw.for_verdict[in_test]
    order = np.argsort(-found.scores, kind="stable")

    def outlier(place: int) -> Outlier:
        return {**named_image(dataset, int(rows[place])), "p_value": float(found.p_values[place])}

    # Copies of one picture would fill the gallery.
    first_of_each_picture = np.unique(sample.pictures[in_test][order], return_index=True)[1]
    shown = order[np.sort(first_of_each_picture)][:UNUSUAL_SHOWN]
    keys["outliers"] = [outlier(place) for place in order[found.confirmed[order]]]
    keys["outlier_search"] = {
        "n_train": len(sample.rows) - len(rows),
        "n_train_groups": found.train_groups,
        "n_test": len(rows),
        "fewest_confirmable": found.fewest_confirmable,
        "most_unusual": [
            {**image, "p_value": float(found.p_values[place]), "confirmed": bool(found.confirmed[place])}
            for place, image in zip(shown, shown_images(dataset, measurements, rows[shown]), strict=True)
        ],
    }
    return keys


@falls_back_to_cpu
def outliers_of(sample: Sample, device: torch.device) -> Outliers | None:
    groupings = [sample.pictures]
    if sample.groups is not None:
        groupings.append(sample.groups[sample.rows])
    related = joined_groups(*groupings)
    with without_tf32():
        features = torch.as_tensor(sample.features, device=device)
        # The traces of processing are left out: ordinary photos have wild values of some, such as pure black.
        properties = sample.properties[:, : len(PROPERTIES)]
        return find_outliers(features, properties, sample.in_test[sample.rows], related)


@falls_back_to_cpu
def impact_of(sample: Sample, positions: np.ndarray, seed: int, device: torch.device) -> Impact:
    """Measured on the sample's rows at `positions`, which must hold no two copies of one picture."""
    rows = sample.rows[positions]
    labels, groups = (None if column is None else column[rows] for column in (sample.labels, sample.groups))
    pool, pooled = make_pool(sample.in_test[rows], labels, groups)
    positions = positions[pooled]
    drop = None
    if len(positions):
        with without_tf32():
            features = torch.as_tensor(sample.features[positions], device=device)
            drop = accuracy_drop(features, pool, np.random.default_rng([seed, 3]))
    png = difference_within_classes(sample.properties[positions, _PNG_SIZE].astype(float), pool)

    def interval(found: Difference | None) -> list[float] | None:
        return list(found.interval) if found and found.interval else None

    return {
        "accuracy_drop": drop.value if drop else None,
        "accuracy_drop_ci": interval(drop),
        "png_gap": png.value if png else None,
        "png_gap_ci": interval(png),
    }
