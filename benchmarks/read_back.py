"""What does reading a written dataset back add to the time of writing it? Writes its own datasets of 30,000 files."""

import argparse
import io
import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from PIL import Image

from benchmarks.shifts import random_pool
from mismatch_audit import remix
from mismatch_audit.data.write import staging
from mismatch_audit.repair.remix import run


def put(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)


def side(number: int) -> str:
    return "train" if number % 4 else "test"


def folders(root: Path, files: list[bytes]) -> None:
    for number, content in enumerate(files):
        put(root / side(number) / str(number % 9) / f"{number}.jpg", content)


def yolo(root: Path, files: list[bytes]) -> None:
    """Half of the files are labels, of five boxes each."""
    for number, content in enumerate(files[: len(files) // 2]):
        put(root / side(number) / f"images/{number}.jpg", content)
        boxes = "".join(f"{(number + box) % 9} 0.5 0.5 0.{number + 1} 0.25\n" for box in range(5))
        put(root / side(number) / f"labels/{number}.txt", boxes.encode())
    put(root / "data.yaml", f"train: train/images\ntest: test/images\nnames: {list('abcdefghi')}".encode())


def listed(root: Path, files: list[bytes]) -> None:
    rows = {"train": ["file,label"], "test": ["file,label"]}
    for number, content in enumerate(files):
        put(root / f"images/im{number}.jpg", content)
        rows[side(number)].append(f"images/im{number}.jpg,{number % 9}")
    for name, own in rows.items():
        put(root / f"{name}.csv", "\n".join(own).encode())


LAYOUTS = {"folders": folders, "yolo": yolo, "lists": listed}


@contextmanager
def timed(module: object, name: str, seconds: dict[str, float]) -> Iterator[None]:
    function: Callable[..., Any] = getattr(module, name)

    def with_clock(*arguments: Any) -> Any:
        start = time.process_time()
        result = function(*arguments)
        seconds[name] = time.process_time() - start
        return result

    with mock.patch.object(module, name, with_clock):
        yield


def measure(source: Path, output: Path) -> dict[str, float]:
    """CPU seconds. `writing` is the step that writes and `command` the whole remix, both without the read-back."""
    seconds: dict[str, float] = {}
    start = time.process_time()
    with timed(run, "write_dataset", seconds), timed(staging, "read_back", seconds):
        remix(source, output=output, ssim=1)
    reading = seconds["read_back"]
    return {
        "read_back": reading,
        "writing": seconds["write_dataset"] - reading,
        "command": time.process_time() - start - reading,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="cifar10", help="labelled colour images of one size")
    parser.add_argument("--files", type=int, default=30_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", action="append", choices=LAYOUTS, help="can be given several times")
    arguments = parser.parse_args()
    images, files, figures = random_pool(arguments.dataset, 0, arguments.files)[0], [], {}
    for number in range(
        arguments.files
    ):  # a further round of the images gets another quality, and is no copy
        Image.fromarray(images[number % len(images)]).save(
            stream := io.BytesIO(), "JPEG", quality=95 - number // len(images)
        )
        files.append(stream.getvalue())
    for layout in arguments.only or LAYOUTS:
        with tempfile.TemporaryDirectory() as scratch:
            LAYOUTS[layout](Path(scratch, "source"), files)
            runs = [measure(Path(scratch, "source"), Path(scratch, str(n))) for n in range(arguments.repeats)]
        median = {key: statistics.median(each[key] for each in runs) for key in runs[0]}
        shares = {f"added_to_{key}": median["read_back"] / median[key] for key in ("writing", "command")}
        figures[layout] = {key: round(value, 2) for key, value in (median | shares).items()}
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
