"""The papers' three commands at their real size, on stand-ins that a server on 127.0.0.1 holds. Prints JSON.

Each starts with an empty cache, and Inception has seeded random weights. What they print goes to stderr, after the
seconds since their start. One of them is then run again, interrupted half way and resumed.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import psutil

from benchmarks import official_files
from benchmarks.shifts import random_pool
from benchmarks.weights import save_random_inception
from mismatch_audit.cli.app import INTERRUPTED
from mismatch_audit.measure.extractors import INCEPTION_WEIGHTS
from mismatch_audit.runtime.files import file_hash

COMMANDS = {
    "fid": "fid --dataset svhn --splits 5",
    "remix": "remix svhn -o svhn_remix/",
    "gaps": "gaps --source cifar10 --target cifar10.2",
}
# How the line begins that gives a command's answer before its end.
_ANSWERS = ("Verdict on", "svhn_remix is complete")
_ROOT = Path(__file__).parents[1]


def write_stand_ins(folder: Path, dataset: str, svhn_metadata: Path | None, shrink: int = 1) -> None:
    photos = random_pool(dataset, 0, 30_000)
    official_files.write_svhn(folder, photos, svhn_metadata, shrink)
    official_files.write_cifar10(folder, photos, shrink)
    official_files.write_cifar10_2(folder, photos, shrink)
    save_random_inception(folder / INCEPTION_WEIGHTS.name)
    checksums = {file.name: file_hash(file) for file in folder.iterdir()}
    (folder / "checksums.json").write_text(json.dumps(checksums))


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietHandler, directory=str(folder))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def run(
    url: str, words: Sequence[str], home: Path, stop_after: float | None = None
) -> tuple[dict[str, Any], str]:
    """Its cost and its stdout. `home` holds the cache and what is written."""
    print("$ audit", *words, file=sys.stderr)
    environment = os.environ | {"MISMATCH_AUDIT_CACHE": str(home / "cache"), "PYTHONPATH": str(_ROOT)}
    command, started = [sys.executable, "-m", "benchmarks.served", url, *words], time.monotonic()
    cost: dict[str, Any] = {}
    with (home / "stdout").open("w") as out:
        process = psutil.Popen(
            command, cwd=home, env=environment, stdout=out, stderr=subprocess.PIPE, text=True
        )
    watcher = threading.Thread(target=_watch, args=(process, cost, stop_after))
    watcher.start()
    for line in process.stderr:
        print(f"{time.monotonic() - started:6.0f}", line, end="", file=sys.stderr)
        if line.startswith(_ANSWERS):
            cost.setdefault("seconds_to_the_answer", round(time.monotonic() - started, 1))
    watcher.join()
    cost["seconds"] = round(time.monotonic() - started, 1)
    if (status := process.wait()) != (0 if stop_after is None else INTERRUPTED):
        raise RuntimeError(f"audit {' '.join(words)} exited with {status}.")
    print(printed := (home / "stdout").read_text("utf-8"), file=sys.stderr)
    return cost, printed


def _watch(process: psutil.Popen, cost: dict[str, Any], stop_after: float | None) -> None:
    """Note its memory twenty times a second, and press Ctrl-C once it is time."""
    started, peak = time.monotonic(), 0
    while process.status() != psutil.STATUS_ZOMBIE:
        peak = max(peak, process.memory_info().rss)
        if stop_after is not None and time.monotonic() - started > stop_after:
            process.send_signal(signal.SIGINT)
            stop_after = None
        time.sleep(0.05)
    cost["peak_gb"] = round(peak / 1e9, 2)


def rehearse(files: Path, names: Sequence[str], interrupted: str | None) -> dict[str, Any]:
    figures = {}
    with serving(files) as url:
        for name in names:
            words = COMMANDS[name].split()
            with tempfile.TemporaryDirectory() as home:
                figures[name], printed = run(url, words, Path(home))
            if name == interrupted:
                with tempfile.TemporaryDirectory() as home:
                    figures[f"{name}, interrupted"], _ = run(
                        url, words, Path(home), figures[name]["seconds"] / 2
                    )
                    resumed, again = run(url, words, Path(home))
                figures[f"{name}, resumed"] = resumed | {"same_output": again == printed}
    return figures


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dataset", default="cifar10", help="32 px colour photos in ten classes, to blend")
    parser.add_argument("--svhn", type=Path, help="an npz of SVHN's {train,test}_labels and _digit_height")
    parser.add_argument("--shrink", type=int, default=1, help="divides the sizes, for a quick try")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_arguments(parser)
    parser.add_argument("--only", action="append", choices=COMMANDS, help="can be given several times")
    parser.add_argument("--interrupt", choices=["fid", "gaps"], default="gaps")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as files:
        write_stand_ins(Path(files), arguments.dataset, arguments.svhn, arguments.shrink)
        print(
            json.dumps(rehearse(Path(files), arguments.only or list(COMMANDS), arguments.interrupt), indent=1)
        )


if __name__ == "__main__":
    main()
