"""How often a warp's wedges are seen in folders of photos, plain and once warped. Prints a line of JSON for each.

python -m benchmarks.wedges blood-cells camvid/train milk-jugs/valid brain-scans/test
"""

import argparse
import io
import json
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from mismatch_audit.copies.traces import wedge_share
from mismatch_audit.measure.thumbnails import THUMBNAILS

PHOTOS = 100  # of each folder
CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "plain": lambda image: image,
    "turned by 2": lambda image: image.rotate(2, Image.Resampling.BICUBIC),
    "turned by 15": lambda image: image.rotate(15, Image.Resampling.BICUBIC),
    "sheared by 0.1": lambda image: image.transform(
        image.size, Image.Transform.AFFINE, (1, 0.1, -0.05 * image.height, 0, 1, 0), Image.Resampling.BICUBIC
    ),
}


def stored_grey(image: Image.Image) -> np.ndarray:
    jpeg = THUMBNAILS["picture"](np.asarray(image))
    return np.asarray(
        (Image.open(io.BytesIO(jpeg.tobytes())) if len(jpeg) else image).convert("L"), np.float32
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="+", type=Path)
    for folder in parser.parse_args().folders:
        files = sorted(folder.rglob("*.jpg"))
        photos = [Image.open(file).convert("RGB") for file in files[:: max(1, len(files) // PHOTOS)][:PHOTOS]]
        greys = {name: [stored_grey(change(photo)) for photo in photos] for name, change in CHANGES.items()}
        start = time.process_time()
        seen = {name: sum(wedge_share(grey) > 0 for grey in own) for name, own in greys.items()}
        milliseconds = round(1000 * (time.process_time() - start) / len(photos) / len(CHANGES), 2)
        print(json.dumps({"folder": str(folder), "photos": len(photos), **seen, "cpu_ms_each": milliseconds}))


if __name__ == "__main__":
    main()
