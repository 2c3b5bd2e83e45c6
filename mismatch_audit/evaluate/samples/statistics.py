"""Statistics files: an npz of the features' mean `mu` and covariance `sigma`, as pytorch-fid, EDM and ADM keep them.

Ours also record the extractor, the number of images, and the floors that real images get. Nothing is unpickled.
"""

import os
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from mismatch_audit.data.formats.arrays import check_size
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.runtime.errors import AuditError, check_format, listing, reading
from mismatch_audit.runtime.files import atomic
from mismatch_audit.stats.linear import gram
from mismatch_audit.stats.metrics.floor import floor_table, interpolated_floor
from mismatch_audit.stats.metrics.frechet import Gaussian, fit_gaussian

FORMAT = 1
_INCEPTION_WIDTH = 2048
_OUR_KEYS = {"mu", "sigma", "format", "count", "floor_counts", "floors", "extractor", "resolution", "weights"}
_REMEDY = "Give an npz of mu and sigma, as np.savez(file, mu=mu, sigma=sigma) writes; pickles are not opened"


@dataclass(frozen=True)
class MadeWith:
    extractor: str
    resolution: int | None
    weights: str | None  # their hash

    @classmethod
    def of(cls, source: FeatureSource) -> "MadeWith":
        return cls(source.name, source.extractor.side, source.extractor.weights_hash)

    def __str__(self) -> str:
        return f"{self.extractor} at {self.resolution} px" if self.resolution else self.extractor


@dataclass(frozen=True)
class Statistics:
    """Another program's file gives only `mu` and `sigma`."""

    mu: np.ndarray  # (d,) float64
    sigma: np.ndarray  # (d, d) float64, with n - 1
    made_with: MadeWith | None = None
    count: int | None = None  # of images
    floors: Mapping[int, float] = field(default_factory=dict)  # by number of samples

    def gaussian(self, device: torch.device) -> Gaussian:
        return Gaussian(torch.tensor(self.mu, device=device), None, torch.tensor(self.sigma, device=device))

    def floor(self, samples: int) -> float | None:
        """The distance that this many real images get, if that is known."""
        return interpolated_floor(self.floors, samples, self.count, len(self.mu)) if self.count else None

    def conflict(self, source: FeatureSource, width: int | None = None) -> str | None:
        """For statistics that lie beside images: why they cannot be used, as a clause about the file.

        The user has not vouched for these, so unnamed ones like ADM's go only with the network that ADM uses.
        """
        if self.seems_inception and source.name != "inception":
            return f"is taken to hold the statistics of inception, as ADM's do, and not of {source.name}"
        return self._conflict(source, width)

    def _conflict(self, source: FeatureSource | None, width: int | None) -> str | None:
        """Why features of this source and width cannot be compared with these, as a clause about the file.

        Without `width` no network is run, and another extractor's name is found before its weights are loaded.
        """
        if source is not None and (theirs := self.made_with) is not None:
            if theirs.extractor != source.name:
                return f"was made with {theirs}, not with {source.name}"
            if theirs.resolution != (ours := MadeWith.of(source)).resolution:
                return f"was made with {theirs}, not with {ours}"
            if theirs.weights != ours.weights:
                return f"was made with other weights of {theirs.extractor}"
        if width is not None and width != len(self.mu):
            named = source.name if source else "the samples"
            return f"holds statistics of {len(self.mu):,} features, not the {width:,} of {named}"
        if source is not None and self.seems_inception and not (source.is_own or "inception" in source.name):
            return f"names no extractor and has Inception's 2,048 features, so it is not of {source.name}"
        return None

    @property
    def seems_inception(self) -> bool:
        return self.made_with is None and len(self.mu) == _INCEPTION_WIDTH

    def check(self, file: Path, source: FeatureSource | None, width: int | None = None) -> None:
        """For a file that the user named as the reference."""
        if conflict := self._conflict(source, width):
            raise AuditError(
                f"{file} {conflict}.\n"
                "Use the extractor that it was made with, or make another file with --save-stats."
            )


def statistics_of(
    features: np.ndarray,
    groups: np.ndarray | None,
    made_with: MadeWith | None,
    seed: int,
    device: torch.device,
) -> Statistics:
    """`groups` are by row of `features`."""
    fitted = fit_gaussian(features)
    sigma = gram(fitted.factor.T) if fitted.covariance is None else fitted.covariance
    floors = floor_table(features, groups, seed, device)
    return Statistics(fitted.mean.numpy(), sigma.numpy(), made_with, len(features), floors)


def holds_statistics(file: Path) -> bool:
    """Whether it is an npz with `mu` and `sigma`, whatever else it has."""
    return {"mu", "sigma"} <= array_names(file)


def array_names(file: Path) -> set[str]:
    """Those of an npz. Any other file has none."""
    if not (file.is_file() and zipfile.is_zipfile(file)):
        return set()
    with reading(file), zipfile.ZipFile(file) as archive:
        return {name.removesuffix(".npy") for name in archive.namelist()}


def read_statistics(file: Path) -> Statistics:
    """Any images beside them are not read."""
    if not file.is_file():
        raise AuditError(f"The statistics file {file} does not exist.")
    if not holds_statistics(file):
        names = sorted(array_names(file))
        cause = f"has no mu and sigma, but {listing(names)}" if names else "is not an npz"
        raise AuditError(f"{file} {cause}.\n{_REMEDY}.")
    with reading(file, _REMEDY), np.load(file, allow_pickle=False) as arrays:
        check_size(file, max(arrays.zip.getinfo(f"{name}.npy").file_size for name in ("mu", "sigma")))
        if is_ours := {"format", "count", "floors"} <= set(arrays):
            check_format(file, int(arrays["format"]), FORMAT)
        mu, sigma = (arrays[name].astype(np.float64, casting="same_kind") for name in ("mu", "sigma"))
        _check_moments(file, mu, sigma)
        if not is_ours:
            return Statistics(mu, sigma)
        made_with = None
        if "extractor" in arrays:
            side, weights = int(arrays["resolution"]), str(arrays["weights"])
            made_with = MadeWith(str(arrays["extractor"]), side or None, weights or None)
        floors = dict(zip(arrays["floor_counts"].tolist(), arrays["floors"].tolist(), strict=True))
        return Statistics(mu, sigma, made_with, int(arrays["count"]) or None, floors)


def _check_moments(file: Path, mu: np.ndarray, sigma: np.ndarray) -> None:
    if mu.ndim != 1 or not mu.size or sigma.shape != mu.shape * 2:
        raise AuditError(
            f"In {file}, mu is {mu.shape} and sigma is {sigma.shape}. A mean and covariance are (d,) and (d, d)."
        )
    if not (np.isfinite(mu).all() and np.isfinite(sigma).all()):
        raise AuditError(f"In {file}, mu or sigma holds NaN or infinite values.")
    rounding = 1e-3 * np.abs(sigma).max()
    if np.abs(sigma - sigma.T).max() > rounding or sigma.diagonal().min() < -rounding:
        raise AuditError(
            f"In {file}, sigma is no covariance: it is not symmetric, or a variance is negative."
        )


def check_destination(file: Path) -> None:
    """Called before the work. Only a statistics file of ours is replaced."""
    if file.suffix != ".npz":
        raise AuditError(f"--save-stats {file} must end in .npz, by which other programs know it.")
    if os.path.lexists(file) and not {"format", "floors"} <= array_names(file) <= _OUR_KEYS:
        raise AuditError(
            f"{file} is not ours, and would be replaced. Move it, or choose another --save-stats."
        )
    folder = next(path for path in file.absolute().parents if path.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise AuditError(f"Cannot write to {folder}. Choose another --save-stats.")


def write_statistics(file: Path, statistics: Statistics) -> None:
    check_destination(file)
    arrays = {
        "mu": statistics.mu,
        "sigma": statistics.sigma,
        "format": np.array(FORMAT),
        "count": np.array(statistics.count or 0),
        "floor_counts": np.array(list(statistics.floors), np.int64),
        "floors": np.array(list(statistics.floors.values()), np.float64),
    }
    if made_with := statistics.made_with:
        arrays["extractor"] = np.array(made_with.extractor)
        arrays["resolution"] = np.array(made_with.resolution or 0)
        arrays["weights"] = np.array(made_with.weights or "")
    with atomic(file) as temporary:
        np.savez(temporary, allow_pickle=False, **arrays)
