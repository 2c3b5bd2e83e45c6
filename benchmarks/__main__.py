"""Speed and memory, each beside its peer in this run. Prints JSON. Needs the extra `bench`, and an idle machine."""

import argparse
import json
import platform
import sys
from importlib import import_module
from importlib.metadata import distributions

import torch

from mismatch_audit.runtime.devices import resolve_compute

# Each is a module of this package with a function `measure(dataset, device)`.
PARTS = ["extraction", "distances", "verdict", "whole_audit", "photos", "training", "leaks", "samples"]
PARTS += ["evaluator", "recipes"]
PEERS = ("torch", "torch-fidelity", "dataeval", "scikit-image", "openvino")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--dataset", default="cifar10", help="a name or a path, with labels")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--only", action="append", choices=PARTS, help="can be given several times")
    arguments = parser.parse_args()
    compute = resolve_compute(arguments.device)
    figures = {
        "machine": {
            "cpu": torch.cpu.get_capabilities().get("cpu_name", platform.machine()),
            "gpu": torch.cuda.get_device_name(compute.device) if compute.device.type == "cuda" else None,
            "threads": torch.get_num_threads(),
            "auto": str(compute),
        },
        "versions": {
            each.name: each.version for each in distributions() if each.name.replace("_", "-") in PEERS
        },
    }
    for part in arguments.only or PARTS:
        figures[part] = import_module(f"benchmarks.{part}").measure(arguments.dataset, arguments.device)
        print(part, json.dumps(figures[part]), file=sys.stderr)
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
