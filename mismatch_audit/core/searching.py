"""Which search for copies a command runs."""

from pathlib import Path

from mismatch_audit.copies.by_aligning import AlignedSearch
from mismatch_audit.copies.by_ssim import SsimSearch
from mismatch_audit.copies.dismissed import read_dismissed
from mismatch_audit.copies.search import Search
from mismatch_audit.core.options.shared import DEFAULT_SSIM, CopyOptions
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.runtime.devices import resolve_compute
from mismatch_audit.runtime.executors import Cluster
from mismatch_audit.runtime.options import DeviceOption, LongRunOptions, Options


def search_of(
    dataset: Dataset, measurements: Measurements, options: CopyOptions, *, with_features: bool = False
) -> Search:
    if options.ssim is None:
        return aligned_search(dataset, measurements, options, with_features=with_features)
    return SsimSearch(
        dataset, measurements, options.ssim, resolve_compute(options.device, "fp32").statistics_device
    )


def aligned_search(
    dataset: Dataset, measurements: Measurements, options: Options, *, with_features: bool = False
) -> AlignedSearch:
    device = options.device if isinstance(options, DeviceOption) else "auto"
    cluster = (
        Cluster(options.scheduler, options.workers, device) if isinstance(options, LongRunOptions) else None
    )
    compute = resolve_compute(device, "fp32")
    marked = options.not_copies if isinstance(options, CopyOptions) else None
    dismissed = None if marked is None else read_dismissed(Path(marked).expanduser())
    return AlignedSearch(
        dataset, measurements, DEFAULT_SSIM, compute.statistics_device, cluster, with_features, dismissed
    )
