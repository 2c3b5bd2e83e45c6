"""Precision and recall under a paper's protocol, and the published figures that each of ours compares with."""

from dataclasses import asdict
from typing import cast

import numpy as np
import torch

from mismatch_audit.evaluate.samples.keys import Comparable, OverlapKeys, ProtocolKeys
from mismatch_audit.evaluate.samples.reference import Reference
from mismatch_audit.evaluate.samples.sets import Real, SampleSet
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.runtime.devices import falls_back_to_cpu, without_tf32
from mismatch_audit.stats.metrics import METRICS
from mismatch_audit.stats.metrics.manifold import overlap
from mismatch_audit.stats.metrics.protocols import PROTOCOLS
from mismatch_audit.stats.metrics.sets import FeatureSet
from mismatch_audit.stats.subsets import shuffled

USUAL_SAMPLES = 50_000
_OVERLAPS = ("precision", "recall", "density", "coverage")


@falls_back_to_cpu
def under_protocol(
    name: str, samples: SampleSet, real: Real, seed: int, device: torch.device
) -> ProtocolKeys:
    """With all the images that there are, if those are fewer than the protocol takes."""
    protocol, rng = PROTOCOLS[name], np.random.default_rng([seed, 10])
    train = shuffled(real.train, real.dataset.groups, rng)
    rows, own = train[: protocol.real], rng.permutation(samples.rows)[: protocol.samples]
    reference = FeatureSet(real.features(rows), device)

    def figures(features: np.ndarray) -> OverlapKeys:
        with without_tf32():
            return cast(OverlapKeys, asdict(overlap(reference, FeatureSet(features, device), protocol.k)))

    has_floor = len(rows) + len(own) <= len(train)
    return {
        "name": name,
        "k": protocol.k,
        "n_real": len(rows),
        "n_samples": len(own),
        **figures(samples.features(own)),
        "floor": figures(real.features(train[-len(own) :])) if has_floor else None,
    }


def comparable(
    samples: SampleSet, reference: Reference, protocol: ProtocolKeys | None, source: FeatureSource
) -> dict[str, Comparable]:
    """By figure. `fid` is the headline one, and precision and the like are those of the protocol."""
    figures = ["fid"] if reference.real is None else [*METRICS, "inception_score"]
    if not samples.has_images or (reference.real and not reference.real.has_images):
        return dict.fromkeys(figures, _with_none("features were given, and their network is not known"))
    if (published := source.extractor.published) is None:
        why = "those use --extractor inception, inception-clean or dinov2-large, with the official weights and size"
        return dict.fromkeys(figures, _with_none(why))
    too_few = None
    if len(samples.rows) < USUAL_SAMPLES:
        too_few = f"those mostly take {USUAL_SAMPLES:,} samples, not {len(samples.rows):,}"
    part_only = "those take the statistics of the whole dataset" if reference.why_unused else None
    found: dict[str, Comparable] = {"fid": {"compares_with": published, "caveat": part_only or too_few}}
    if source.name == "inception":
        found["kid"] = {"compares_with": "KID from torch-fidelity", "caveat": None}
        found["inception_score"] = {"compares_with": "IS from torch-fidelity", "caveat": too_few}
    found |= _of_overlaps(protocol, source)
    return {name: found.get(name) or _with_none("those use --extractor inception") for name in figures}


def _with_none(why: str) -> Comparable:
    return {"compares_with": None, "caveat": why}


def _of_overlaps(found: ProtocolKeys | None, source: FeatureSource) -> dict[str, Comparable]:
    if found is None:
        return dict.fromkeys(_OVERLAPS, _with_none("those take the sizes and k of a --protocol"))
    protocol = PROTOCOLS[found["name"]]
    if source.name not in protocol.extractors:
        return dict.fromkeys(_OVERLAPS, _with_none(f"{protocol.title} uses {protocol.network}"))
    caveat = None
    if found["n_real"] < (protocol.real or 0) or found["n_samples"] < (protocol.samples or 0):
        caveat = (
            f"those take {protocol.real:,} real images and {protocol.samples:,} samples, "
            f"not {found['n_real']:,} and {found['n_samples']:,}"
        )
    own: Comparable = {"compares_with": f"those from {protocol.title}", "caveat": caveat}
    lacking = _with_none(f"{protocol.title} does not give them")
    return {name: own if name in protocol.figures else lacking for name in _OVERLAPS}
