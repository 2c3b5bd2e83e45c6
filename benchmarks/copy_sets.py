"""Sets of images with known copies, or known to have none."""

import io
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from PIL import Image

from benchmarks.changes import BICUBIC, CHANGES, changed, framed, mosaic, on_white, text_page


@dataclass(frozen=True)
class CopySet:
    images: Sequence[np.ndarray]
    known: dict[str, list[tuple[int, int]]] = field(default_factory=dict)  # pairs of copies, by kind
    sources: np.ndarray | None = None  # where given, any pair of images from two sources is false


def parquet_images(folder: Path, split: str) -> np.ndarray:
    cells = pq.read_table(sorted(folder.glob(f"{split}-*.parquet")))[0].to_pylist()
    return np.stack([np.asarray(Image.open(io.BytesIO(cell["bytes"])).convert("RGB")) for cell in cells])


def roboflow_images(folder: Path) -> tuple[list[Path], list[np.ndarray]]:
    files = sorted(folder.glob("*/images/*"))
    return files, [np.asarray(Image.open(file).convert("RGB")) for file in files]


def cifair(data: Path) -> CopySet:
    """CIFAR-10 with the same-shot pairs that Barz and Denzler labelled. It has unlabelled copies too."""
    train, test = (parquet_images(data / "cifar10", split) for split in ("train", "test"))
    labelled = np.load(data / "cifair.npz")
    rows: dict[bytes, int] = {}
    images = []
    for image in (*train, *test, *labelled["source"]):
        if image.tobytes() not in rows:
            rows[image.tobytes()] = len(images)
            images.append(image)
    same = labelled["same_shot"]
    pairs = zip(labelled["source"][same], test[labelled["test_row"][same]], strict=True)
    return CopySet(images, {"same shot": [(rows[a.tobytes()], rows[b.tobytes()]) for a, b in pairs]})


def with_planted(images: list[np.ndarray], each: int, rng: np.random.Generator) -> CopySet:
    """`each` copies for each change, and five times as many with two changes. Every copy has its own source."""
    names = [name for name in (*CHANGES, *["two"] * 5) for _ in range(each)]
    known = defaultdict(list)
    for source, name in zip(rng.choice(len(images), len(names), replace=False).tolist(), names, strict=True):
        known[name].append((source, len(images)))
        images.append(changed(images[source], name, rng))
    return CopySet(images, dict(known))


def planted(data: Path, side: int, rng: np.random.Generator) -> CopySet:
    """Copies among 20,000 of CIFAR-10. At 128 px they are enlarged, with other photos laid over them as texture."""
    photos = rng.permutation(parquet_images(data / "cifar10", "train"))[:20_000]
    if side == 32:
        return with_planted(list(photos), 200, rng)
    textures = rng.integers(len(photos), size=(len(photos), 16))
    return with_planted(
        [mosaic(photo, photos[rows]) for photo, rows in zip(photos, textures, strict=True)], 200, rng
    )


def blends(data: Path, count: int, rng: np.random.Generator) -> CopySet:
    """`count` images, of which 3,200 are planted copies. Each blends three flipped photos at one contrast."""
    photos = parquet_images(data / "cifar10", "train").astype(np.float32)
    photos -= photos.mean(axis=(1, 2, 3), keepdims=True)
    photos /= photos.std(axis=(1, 2, 3), keepdims=True)

    def parts() -> Iterator[np.ndarray]:
        for row, turns, unmirrored in zip(*rng.integers([[len(photos)], [4], [2]], size=(3, 3)), strict=True):
            turned = np.rot90(photos[row], turns)
            yield turned if unmirrored else turned[:, ::-1]

    images = [(128 + 28 * sum(parts())).clip(0, 255).astype(np.uint8) for _ in range(count - 3200)]
    return with_planted(images, 200, rng)


def lookalikes(data: Path, rng: np.random.Generator) -> dict[str, CopySet]:
    """Distinct images with something in common. The 600 photos may hold a pair or two of CIFAR-10's own copies."""
    photos = rng.permutation(parquet_images(data / "cifar10", "test"))[:601]
    frame, photos = photos[0], photos[1:]
    kinds = {
        "products on white": [on_white(photo) for photo in photos],
        "dark": list(photos // 10),
        "twelve bits read as sixteen": [
            np.asarray(Image.fromarray(photo).convert("L").convert("RGB")) // 16 for photo in photos
        ],
        "one frame": [framed(photo, frame) for photo in photos],
        "text pages": [text_page(rng) for _ in photos],
    }
    sets = {name: CopySet(images, sources=np.arange(len(images))) for name, images in kinds.items()}
    svhn = np.load(data / "svhn" / "crops.npz")
    return sets | {"svhn": CopySet(list(svhn["images"]), sources=svhn["groups"])}


def milk_jugs(folder: Path) -> CopySet:
    """IMG_123 and IMG_E123 are one photo. A twin is listed with each version of it in train, many of them mosaics."""
    files, images = roboflow_images(folder)
    photos = [re.sub(r"^IMG_E", "IMG_", file.name.partition(".rf.")[0]) for file in files]
    train = [row for row, file in enumerate(files) if file.parts[-3] == "train"]
    others = sorted(set(range(len(files))) - set(train))
    return CopySet(images, {"twins": [(a, b) for b in others for a in train if photos[a] == photos[b]]})


def contact_sheet(images: Sequence[np.ndarray], pairs: np.ndarray, file: Path) -> None:
    """Five pairs a row."""
    side = 128
    sheet = Image.new("RGB", (5 * (2 * side + 16), math.ceil(len(pairs) / 5) * (side + 8)), "white")
    for place, pair in enumerate(pairs):
        for half, row in enumerate(pair):
            corner = (place % 5 * (2 * side + 16) + half * side, place // 5 * (side + 8))
            sheet.paste(Image.fromarray(images[row]).resize((side, side), BICUBIC), corner)
    file.parent.mkdir(parents=True, exist_ok=True)
    sheet.save(file)
