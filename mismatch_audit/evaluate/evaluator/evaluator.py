"""`Evaluator`, which is built once and then asked after each batch of a generator's samples."""

import warnings
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import torch

from mismatch_audit.evaluate.evaluator.batches import checked_range
from mismatch_audit.evaluate.evaluator.collection import Collection, in_random_order, of_all_ranks
from mismatch_audit.evaluate.evaluator.figures import NAMES, OF_A_PROTOCOL, Figures
from mismatch_audit.evaluate.evaluator.reference import open_reference
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.measure.own_extractor import module_of
from mismatch_audit.runtime.devices import falls_back_to_cpu, without_autocast, without_tf32
from mismatch_audit.runtime.errors import AuditError, check_choice, check_range
from mismatch_audit.runtime.options import ExtractorChoice, ExtractorOptions
from mismatch_audit.stats.metrics.protocols import PROTOCOLS


class Evaluator:
    """A generator's figures inside its training loop: `update` with samples, `compute`, then `reset`.

    `reference` is measured once, here. It is a dataset's name or path (its train split is used), a statistics file,
    or anything that `update` takes. `metrics` are of fid, kid, precision, recall, density, coverage and
    inception_score. `value_range` is (black, white) of images that are not uint8. `protocol` sets the sizes and k of
    precision and recall. With `gather=False`, a rank of torch.distributed evaluates alone. The other options are
    those of `audit_samples`. See docs/generative.md.

    The caller's autocast and gradient mode do not reach the extractor, and the global random generators are not used.
    """

    def __init__(
        self,
        reference: Any,
        metrics: str | Sequence[str] = ("fid",),
        *,
        extractor: ExtractorChoice = "inception",
        value_range: tuple[float, float] | None = None,
        protocol: str | None = None,
        gather: bool = True,
        weights: str | Path | None = None,
        resolution: int | None = None,
        device: str | torch.device = "auto",
        precision: str = "auto",
        batch_size: int | None = None,
        seed: int = 0,
    ) -> None:
        self._asked = [name.lower() for name in ([metrics] if isinstance(metrics, str) else metrics)]
        self._metrics = _checked_metrics(self._asked, protocol)
        self._value_range, self._gather, self._seed = checked_range(value_range), gather, seed
        check_range("seed", seed, 0, 2**32 - 1)
        self._source = FeatureSource(
            ExtractorOptions(
                extractor=extractor,
                weights=weights,
                resolution=resolution,
                device=str(device),
                precision=precision,
                batch_size=batch_size,
            )
        )
        with without_autocast():
            class_weights = self._class_weights()
            self._reference = open_reference(reference, self._source, self._value_range, seed)
        if self._reference.features is None and (needy := set(self._metrics) - {"fid", "inception_score"}):
            raise AuditError(
                f"{reference} holds only mu and sigma, which give no {min(needy)}. Give the real images."
            )
        self._extractor_weights = _weights_summed(extractor)
        self._figures = Figures(
            self._reference,
            PROTOCOLS[protocol] if protocol else None,
            class_weights,
            seed,
            self._source.compute.statistics_device,
        )
        self.reset()

    def update(self, batch: Any, *, value_range: tuple[float, float] | None = None) -> None:
        """Add samples: an NCHW tensor, an NHWC array, Pillow images, (N, d) features, or a DataLoader or generator."""
        self._samples.add(batch, checked_range(value_range) or self._value_range)

    def compute(self) -> dict[str, float]:
        """Each metric of the samples since the last `reset`, and as NAME_floor what as many real images get.

        Under torch.distributed every rank must call it, and all get the figures of all their samples.
        """
        hashes, features = self._samples.finished()
        if self._gather:
            hashes, features = of_all_ranks(hashes, features, self._reference.digest)
        self._check(len(hashes))
        samples = in_random_order(hashes, features, self._seed)
        with without_autocast(), without_tf32():
            found = self._figures_of(samples, self._figures.device)
        if lacking := [name for name in self._asked if name not in found]:
            raise AuditError(
                f"This reference gives no {lacking[0]} at {len(samples):,} samples. Give more real images."
            )
        return found

    def reset(self) -> None:
        """Forget the samples, and keep the reference."""
        self._samples = Collection(self._source, self._reference.width)

    @falls_back_to_cpu
    def _figures_of(self, samples: Any, device: torch.device) -> dict[str, float]:
        self._figures = self._figures.on(device)
        return self._figures.of(samples, self._metrics)

    def _class_weights(self) -> torch.Tensor | None:
        if "inception_score" not in self._metrics:
            return None
        if (weights := self._source.extractor.class_weights) is None:
            raise AuditError(f"inception_score needs extractor='inception', not {self._source.name}.")
        return weights

    def _check(self, count: int) -> None:
        if count < 2:
            raise AuditError(f"compute() takes 2 samples or more, and has {count}. Call update(batch) first.")
        if _weights_summed(self._source.options.extractor) != self._extractor_weights:
            raise AuditError(
                "The extractor's weights have changed since the reference was measured.\n"
                "Give the Evaluator a frozen copy of it, or build a new Evaluator."
            )
        doubts = [self._figures.departure_from_protocol(count)]
        if doubt := self._samples.quantiser.doubt(may_overshoot=True):
            doubts.append(f"value_range may be wrong for the samples: {doubt}.")
        for text in filter(None, doubts):
            warnings.warn(text, stacklevel=3)


def _checked_metrics(asked: Sequence[str], protocol: str | None) -> list[str]:
    """A floor may be asked for by name, and brings its metric."""
    metrics = list(dict.fromkeys(name.removesuffix("_floor") for name in asked))
    if not metrics:
        raise AuditError(f"Name at least one metric: {', '.join(NAMES)}.")
    for name in metrics:
        check_choice("metric", name, NAMES)
    if protocol is not None:
        check_choice("protocol", protocol, PROTOCOLS)
        if not set(OF_A_PROTOCOL) & set(metrics):
            raise AuditError("A protocol applies to precision and recall. Add them to the metrics.")
    return metrics


@torch.no_grad()
def _weights_summed(extractor: ExtractorChoice) -> list[float]:
    """Enough to notice that a module has been trained. A function's weights cannot be seen."""
    module = module_of(extractor)
    return [float(each.float().abs().sum()) for each in chain(module.parameters(), module.buffers())]
