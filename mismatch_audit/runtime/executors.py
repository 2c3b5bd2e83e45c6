"""Where independent jobs run: in this process, or on a Dask cluster."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import torch

from mismatch_audit.runtime.errors import AuditError, check_range, import_extra
from mismatch_audit.runtime.progress import say

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

CONNECT_SECONDS = 10
_MOST_THREADS = 8  # each holds a job's memory, and needs Python's lock between operations
_JOBS_A_WORKER = 2  # one that runs, and one that waits


@dataclass(frozen=True)
class Cluster:
    """`--scheduler` and `--workers`. With neither, jobs run here, one after another."""

    scheduler: str | None = None
    workers: int | None = None
    device: str = "auto"

    def __post_init__(self) -> None:
        check_range("--workers", self.workers, 1, 256)
        if self.scheduler and self.workers:
            raise AuditError("Give --scheduler to join a cluster or --workers to start one, not both.")
        if self.remote and ":" in str(self.device):
            raise AuditError(
                f"Each worker has its own GPU, so --device {self.device} cannot be kept to.\n"
                "Pass --device cuda, and choose the GPUs with CUDA_VISIBLE_DEVICES."
            )
        if self.remote:
            import_extra("distributed", "cluster")

    @property
    def remote(self) -> bool:
        return bool(self.scheduler or self.workers)

    def map(self, function: Callable[[Job], Outcome], jobs: Iterable[Job]) -> list[Outcome]:
        """The outcomes in the order of the jobs."""
        outcomes = dict(self.completed(function, jobs))
        return [outcomes[index] for index in range(len(outcomes))]

    def completed(
        self, function: Callable[[Job], Outcome], jobs: Iterable[Job]
    ) -> Iterator[tuple[int, Outcome]]:
        """Each job's position and outcome as it ends. Jobs are drawn only a little ahead of the workers."""
        if not self.remote:
            yield from enumerate(map(function, jobs))
            return
        with self._executor() as (executor, count_workers):
            yield from _as_they_end(executor, count_workers, function, jobs)

    @contextmanager
    def _executor(self) -> Iterator[tuple[Executor, Callable[[], int]]]:
        distributed = import_extra("distributed", "cluster")
        with ExitStack() as stack:
            address = self.scheduler or stack.enter_context(_local_cluster(distributed, self.workers or 1))
            try:
                client = stack.enter_context(
                    distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
                )
            except (OSError, ValueError) as error:
                raise AuditError(
                    f"No Dask scheduler answers at {address}.\nStart one with `dask scheduler`, or use --workers."
                ) from error
            if not client.nthreads():
                say(f"Waiting for a worker to join {address}.")
            yield client.get_executor(pure=False), lambda: len(client.nthreads())


def _visible_gpus() -> list[str]:
    """This process's GPUs, by the names that CUDA_VISIBLE_DEVICES takes."""
    count = torch.cuda.device_count()
    if named := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return named.split(",")[:count]
    return [str(index) for index in range(count)]


def _local_cluster(distributed: Any, workers: int) -> Any:
    """Worker processes on loopback, which share the cores equally and get one GPU each."""
    threads = str(max(1, torch.get_num_threads() // workers))
    gpus = _visible_gpus()
    loopback = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}

    def worker(index: int) -> dict[str, Any]:
        environment = {"OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads}
        if gpus:
            environment["CUDA_VISIBLE_DEVICES"] = gpus[index % len(gpus)]
        options = {"nthreads": 1, "memory_limit": 0, "env": environment, "silence_logs": logging.ERROR}
        return {"cls": distributed.Nanny, "options": loopback | options}

    return distributed.SpecCluster(
        scheduler={"cls": distributed.Scheduler, "options": loopback | {"port": 0}},
        workers={index: worker(index) for index in range(workers)},
        silence_logs=logging.ERROR,
    )


def on_threads(function: Callable[[Job], Outcome], jobs: Iterable[Job]) -> Iterator[tuple[int, Outcome]]:
    """As `Cluster.completed`, with one job on each of torch's threads.

    For work in small tensors, this keeps the cores far busier than torch does by sharing out each operation.
    """
    threads = torch.get_num_threads()
    count = min(threads, _MOST_THREADS)
    executor = ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(threads // count,))
    try:
        yield from _as_they_end(executor, lambda: count, function, jobs)
    finally:
        executor.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)  # for threads that start later


def _as_they_end(
    executor: Executor,
    count_workers: Callable[[], int],
    function: Callable[[Job], Outcome],
    jobs: Iterable[Job],
) -> Iterator[tuple[int, Outcome]]:
    queue = enumerate(jobs)
    running: dict[Future[Outcome], int] = {}
    while True:
        room = _JOBS_A_WORKER * max(1, count_workers()) - len(running)
        for index, job in islice(queue, max(0, room)):
            running[executor.submit(function, job)] = index
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future.result()
