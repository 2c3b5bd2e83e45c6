"""On a machine with a CUDA GPU: the papers' three commands, the GPU tests, and speed beside torch-fidelity.

It prints the figures as a table for docs/measurements.md. Needs the extras `test` and `bench`.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch

from benchmarks import extraction, rehearsal, whole_audit
from mismatch_audit.runtime.devices import resolve_compute


def rows(arguments: argparse.Namespace) -> Iterator[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as files:
        rehearsal.write_stand_ins(Path(files), arguments.dataset, arguments.svhn, arguments.shrink)
        for name, command in rehearsal.COMMANDS.items():
            cost = rehearsal.rehearse(Path(files), [name], interrupted=None)[name]
            yield f"`audit {command}`, on stand-ins", f"{cost['seconds']:.0f} s, {cost['peak_gb']} GB of RAM"

    tests = [sys.executable, "-m", "pytest", "-n", "0", "tests/runtime/test_gpu.py"]
    tested = subprocess.run(tests, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, text=True)
    print(tested.stdout, file=sys.stderr)
    yield "the GPU tests", tested.stdout.splitlines()[-1]
    if tested.returncode:
        sys.exit("The GPU tests failed, so no speed is measured.")

    rates = extraction.measure(arguments.dataset, "auto")
    for name in dict.fromkeys(["torch_fidelity", "fp32", resolve_compute().precision]):
        yield f"Inception, {name}", f"{rates[name]['images_per_second']['median']:.0f} images/s"
    audits = whole_audit.measure(arguments.dataset, "auto", rounds=1)
    for name in ("torch_fidelity", "fp32", "auto"):
        if name in audits:
            yield f"five splits of {audits['size']:,}, {name}", f"{audits[name]['seconds']['median']:.0f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    rehearsal.add_data_arguments(parser)
    arguments = parser.parse_args()
    device = resolve_compute().device
    if device.type != "cuda":
        sys.exit("torch finds no CUDA GPU, and torch-fidelity runs on no other. Run benchmarks.rehearsal.")
    name = torch.cuda.get_device_name(device)
    print(f"| on {name}, with torch {torch.__version__} | measured |\n|---|--:|")
    for label, figure in rows(arguments):
        print(f"| {label} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
