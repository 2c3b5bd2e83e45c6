"""Pairs of images that share a part of a real photo, and distinct photos that share something else."""

import io
from collections.abc import Callable
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image, ImageDraw, ImageFont, ImageOps

from benchmarks.changes import BICUBIC, framed, mosaic, on_white, text_page
from benchmarks.copy_sets import CopySet, parquet_images

Pair = tuple[Image.Image, Image.Image]
Maker = Callable[[Image.Image, list[Image.Image], np.random.Generator], Pair]
_BUNDLED = ("astronaut", "camera", "chelsea", "coffee", "coins", "hubble_deep_field", "moon", "rocket")


def real_photos(published: Path, each: int, rng: np.random.Generator) -> dict[str, list[Image.Image]]:
    """By source. Those of milk-jugs are its held-out ones, which are no mosaics."""
    files = {
        "blood-cells": sorted((published / "blood-cells").rglob("*.jpg")),
        "milk-jugs": sorted((published / "milk-jugs").glob("[vt][ae]*/images/*")),
        "camvid": sorted((published / "camvid").rglob("*.jpg")),
    }
    photos = {
        name: [Image.open(found[row]).convert("RGB") for row in rng.permutation(len(found))[:each]]
        for name, found in files.items()
    }
    bundled = [Image.fromarray(getattr(skimage.data, name)()).convert("RGB") for name in _BUNDLED]
    return photos | {"scikit-image": bundled}


def _tiles(photo: Image.Image, right: float, down: float, rng: np.random.Generator) -> Pair:
    """Two squares of half the photo's shorter side. The second lies this share of a tile further on."""
    side = min(photo.size) // 2
    step = np.round(side * np.array([right, down])).astype(int)
    corner = rng.integers(photo.size - step - side + 1)
    return photo.crop((*corner, *(corner + side))), photo.crop((*(corner + step), *(corner + step + side)))


def tiles_half(photo: Image.Image, others: list[Image.Image], rng: np.random.Generator) -> Pair:
    return _tiles(photo, *rng.permutation([0.5, 0]), rng)


def tiles_quarter(photo: Image.Image, others: list[Image.Image], rng: np.random.Generator) -> Pair:
    return _tiles(photo, *[(0.5, 0.5), (0.75, 0), (0, 0.75)][rng.integers(3)], rng)


def deep_crop(photo: Image.Image, others: list[Image.Image], rng: np.random.Generator) -> Pair:
    """To half of each side, and enlarged to the old size."""
    half = np.array(photo.size) / 2
    corner = rng.random(2) * half
    return photo, photo.resize(photo.size, BICUBIC, box=(*corner, *(corner + half)))


def mosaic_quarter(photo: Image.Image, others: list[Image.Image], rng: np.random.Generator) -> Pair:
    page, (width, height) = Image.new("RGB", photo.size), (side // 2 for side in photo.size)
    for place, part in zip(rng.permutation(4), [photo, *others[:3]], strict=True):
        page.paste(part.resize((width, height), BICUBIC), (place % 2 * width, place // 2 * height))
    return photo, page


def pasted_over(photo: Image.Image, others: list[Image.Image], rng: np.random.Generator) -> Pair:
    """Another photo covers a third of its area."""
    size = np.round(np.array(photo.size) / 3**0.5).astype(int)
    page = photo.copy()
    page.paste(others[0].resize(tuple(size), BICUBIC), tuple(rng.integers(photo.size - size)))
    return photo, page


KINDS: dict[str, Maker] = {
    kind.__name__: kind for kind in (tiles_half, tiles_quarter, deep_crop, mosaic_quarter, pasted_over)
}


def _saved(image: Image.Image) -> np.ndarray:
    image.save(buffer := io.BytesIO(), "JPEG", quality=90)
    return np.asarray(Image.open(buffer))


def planted(kind: str, photos: dict[str, list[Image.Image]], data: Path, rng: np.random.Generator) -> CopySet:
    """A pair from each photo, saved as JPEG. In half of them one image is mirrored."""
    fillers = parquet_images(data / "cifar10", "test")
    images: list[np.ndarray] = []
    known: dict[str, list[tuple[int, int]]] = {source: [] for source in photos}
    for source, own in photos.items():
        for photo in own:
            others = [Image.fromarray(_detailed(fillers, rng)) for _ in range(3)]
            first, second = KINDS[kind](photo, others, rng)
            known[source].append((len(images), len(images) + 1))
            images += [_saved(first), _saved(ImageOps.mirror(second) if rng.random() < 0.5 else second)]
    return CopySet(images, known)


def _detailed(small: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rows = rng.integers(len(small), size=17)
    return mosaic(small[rows[0]], small[rows[1:]])


def under_banner(photo: Image.Image, rng: np.random.Generator) -> Image.Image:
    """A trail camera's: a fifth of the height, with a fixed text and a time of its own."""
    banner = Image.new("RGB", (320, 48))
    time = f"{rng.integers(24):02}:{rng.integers(60):02}"
    pen, font = ImageDraw.Draw(banner), ImageFont.load_default(19)
    pen.multiline_text(
        (4, 2), f"TRAILCAM HD-900 SITE K7 #4 [M]\n21C 70F 2024/05/17 {time} ZQ-88", "white", font
    )
    page = photo.copy()
    page.paste(
        banner.resize((photo.width, photo.height // 5), BICUBIC), (0, photo.height - photo.height // 5)
    )
    return page


def under_logo(photo: Image.Image, rng: np.random.Generator, *, moved: bool = False) -> Image.Image:
    """It covers a sixth of the area, in a corner or anywhere."""
    side = round((photo.width * photo.height / 6) ** 0.5)
    logo = Image.fromarray(skimage.data.astronaut()).resize((side, side), BICUBIC)
    page = photo.copy()
    page.paste(logo, tuple(rng.integers(np.array(photo.size) - side)) if moved else (0, 0))
    return page


def distinct(data: Path, count: int, rng: np.random.Generator) -> dict[str, CopySet]:
    """The photos are a stand-in: CIFAR-10's, enlarged to 128 px, with faint others over them as fine detail."""
    small = rng.permutation(parquet_images(data / "cifar10", "test"))
    textures = rng.integers(count, len(small), size=(count, 16))
    photos = [Image.fromarray(mosaic(small[row], small[rows])) for row, rows in enumerate(textures)]
    frame = skimage.data.coffee()
    kinds = {
        "plain": photos,
        "one banner": [under_banner(photo, rng) for photo in photos],
        "one logo": [under_logo(photo, rng) for photo in photos],
        "one logo, anywhere": [under_logo(photo, rng, moved=True) for photo in photos],
        "one frame": [Image.fromarray(framed(np.asarray(photo), frame)) for photo in photos],
        "text pages": [Image.fromarray(text_page(rng)) for _ in photos],
        "products on white": [Image.fromarray(on_white(np.asarray(photo))) for photo in photos],
    }
    return {
        name: CopySet(list(map(_saved, images)), sources=np.arange(count)) for name, images in kinds.items()
    }
