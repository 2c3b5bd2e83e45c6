"""How every two sample sets differ in each metric, and whether chance explains it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations

import numpy as np
import torch

from mismatch_audit.evaluate.samples.keys import Difference, SamplesEntry
from mismatch_audit.evaluate.samples.reference import Reference
from mismatch_audit.evaluate.samples.sets import SampleSet
from mismatch_audit.runtime.devices import falls_back_to_cpu, without_tf32
from mismatch_audit.stats.metrics import METRICS, noise
from mismatch_audit.stats.metrics.frechet import frechet_terms
from mismatch_audit.stats.metrics.sets import FeatureSet
from mismatch_audit.stats.subsets import PAPER_SIZE
from mismatch_audit.stats.verdict.permutation import holm


@dataclass(frozen=True)
class _Jackknives:
    """Each is made once, however many pairs its set is in."""

    reference: Reference
    _found: dict[tuple[str, str, int], noise.Jackknife] = field(default_factory=dict)

    def of(self, samples: SampleSet, metric: str, count: int) -> noise.Jackknife:
        if (samples.name, metric, count) not in self._found:
            made = self._made(samples, metric, count, samples.measurements.device)
            self._found.update({(samples.name, name, count): each for name, each in made.items()})
        return self._found[samples.name, metric, count]

    @falls_back_to_cpu
    def _made(
        self, samples: SampleSet, metric: str, count: int, device: torch.device
    ) -> dict[str, noise.Jackknife]:
        """The headline distance alone, or all the other metrics, which share their work."""
        real, seed = self.reference.real, self.reference.seed
        measures: noise.Measures
        if metric == "fid":
            gaussian = self.reference.gaussian(device)
            measures = {"fid": lambda each: sum(frechet_terms(gaussian, each.gaussian))}
        else:
            assert real is not None
            rows = np.random.default_rng([seed, 7]).permutation(real.train)[:count]
            train = FeatureSet(real.features(rows), device)
            measures = {name: partial(each.compute, train) for name, each in METRICS.items() if name != "fid"}
        own = np.random.default_rng([seed, 8]).permutation(samples.rows)[:count]
        with without_tf32():
            return noise.jackknife(samples.features(own), measures, device)


def differences(
    sets: Sequence[SampleSet], entries: Sequence[SamplesEntry], reference: Reference, alpha: float
) -> list[Difference]:
    """Most figures depend on the number of samples, so each pair is compared at the size of its smaller set."""
    jackknives, found = _Jackknives(reference), list[Difference]()
    names = list(METRICS) if reference.real else ["fid"]
    for (first, a), (second, b) in combinations(zip(sets, entries, strict=True), 2):
        for name in names:
            count = min(len(first.rows), len(second.rows))
            if name != "fid":  # these take time in the square of the size
                count = min(count, max(PAPER_SIZE, a["size"] or 0))
            tested = None
            if count >= noise.FEWEST_SAMPLES:
                tested = noise.contrast(jackknives.of(first, name, count), jackknives.of(second, name, count))
            if reference.real:
                difference = a["metrics"][name]["train"] - b["metrics"][name]["train"]
            else:
                difference = tested.difference if tested else a["fid"] - b["fid"]
            agrees = tested is not None and tested.difference * difference > 0
            found.append(
                {
                    "first": first.name,
                    "second": second.name,
                    "metric": name,
                    "difference": difference,
                    "tested_size": count,
                    "tested_difference": tested.difference if tested else None,
                    "standard_error": tested.standard_error if tested else None,
                    "p_value": None if tested is None else tested.p_value if agrees else 1.0,
                    "exceeds_noise": False,
                }
            )
    for name in names:
        family = [
            (each, p) for each in found if each["metric"] == name and (p := each["p_value"]) is not None
        ]
        for (each, _), p_value in zip(family, holm([p for _, p in family]), strict=True):
            each["p_value"], each["exceeds_noise"] = p_value, p_value <= alpha
    return found
