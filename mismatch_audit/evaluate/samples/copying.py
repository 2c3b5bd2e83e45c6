"""Which samples are copies of train images, and whether that is more than real held-out images give."""

import numpy as np
import torch

from mismatch_audit.checks.copies.pairs import transform_keys
from mismatch_audit.copies.links import Match, find_links
from mismatch_audit.core.shown import shown_images
from mismatch_audit.evaluate.samples.keys import ClosePair, Memorisation, SampleCopy
from mismatch_audit.evaluate.samples.sets import Real, SampleSet
from mismatch_audit.runtime.devices import falls_back_to_cpu, without_tf32
from mismatch_audit.stats.memorisation import copying_p_value, nearness
from mismatch_audit.stats.neighbours import nearest
from mismatch_audit.stats.subsets import PAPER_SIZE

PAIRS_SHOWN = 20


def memorisation(samples: SampleSet, real: Real, alpha: float) -> Memorisation:
    source = real.measurements.source
    assert source is not None
    device = real.measurements.device
    links = find_links(
        [(real.measurements, real.rows), (samples.measurements, samples.rows)], device, source.cluster
    )
    (train, test), own = np.split(links.numbers[0], [len(real.train)]), links.numbers[1]
    copies = links.matches(own, train)
    if len(test):
        floor = np.isin(np.arange(len(test)), list(links.matches(test, train)))
    else:  # each train image is held out from the rest in turn
        ends = np.stack([links.pairs["a"], links.pairs["b"]])
        paired = ends[:, np.isin(ends, train).all(axis=0)]
        has_exact_copy = np.bincount(train)[train] > 1
        floor = np.isin(train, paired) | has_exact_copy
    copied = np.isin(samples.rows, list(copies))
    p_value = copying_p_value(copied, floor)

    distances, neighbours, held_out = _distances_to_train(samples, real, device)
    near = nearness(distances, held_out)
    return {
        "copied_share": float(copied.mean()),
        "copied_share_floor": float(floor.mean()),
        "copied_p_value": p_value,
        "memorised": p_value <= alpha,
        "copies": [_copy(row, match, samples, real) for row, match in copies.items()],
        "nearness": {
            "share_nearer": near.share_nearer,
            "p_value": near.p_value,
            "nearer": near.p_value <= alpha,
        },
        "closest": _closest(copies, distances, neighbours, samples, real),
    }


@falls_back_to_cpu
def _distances_to_train(
    samples: SampleSet, real: Real, device: torch.device
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each sample's distance to its nearest train image, that image's place, and each held-out image's distance."""

    def on_device(features: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(features, device=device)

    train = on_device(real.measurements.features(real.train))
    with without_tf32():
        distances, neighbours = nearest(on_device(samples.measurements.features(samples.rows)), train, 1)
        if len(real.test):
            held_out = nearest(on_device(real.measurements.features(real.test)), train, 1)[0]
        else:
            groups = real.train if real.dataset.groups is None else real.dataset.groups[real.train]
            some = np.arange(0, len(train), max(1, len(train) // PAPER_SIZE))
            held_out = nearest(train[some], train, 1, (groups[some], groups))[0]
    return distances[:, 0].cpu().numpy(), neighbours[:, 0].cpu().numpy(), held_out[:, 0].cpu().numpy()


def _copy(row: int, match: Match, samples: SampleSet, real: Real) -> SampleCopy:
    source = int(real.train[match.place])
    return {
        "index": row,
        "path": samples.dataset.images.name(row),
        "train_index": int(real.dataset.index_in_split[source]),
        "train_path": real.dataset.images.name(source),
        "similarity": match.similarity,
    }


def _closest(
    copies: dict[int, Match], distances: np.ndarray, neighbours: np.ndarray, samples: SampleSet, real: Real
) -> list[ClosePair]:
    """The copies, the most alike first, and then the other samples that are nearest to train."""
    others = [row for row in np.argsort(distances, kind="stable").tolist() if row not in copies]
    rows = [*sorted(copies, key=lambda row: -copies[row].similarity), *others][:PAIRS_SHOWN]
    sources = real.train[[copies[row].place if row in copies else neighbours[row] for row in rows]]
    images = zip(
        shown_images(samples.dataset, samples.measurements, np.array(rows)),
        shown_images(real.dataset, real.measurements, sources),
        strict=True,
    )
    return [
        {
            "sample": {**sample, "index": row},
            "train": train,
            "copy": row in copies,
            "similarity": copies[row].similarity if row in copies else None,
            "transform": transform_keys(copies[row].transform) if row in copies else None,
        }
        for row, (sample, train) in zip(rows, images, strict=True)
    ]
