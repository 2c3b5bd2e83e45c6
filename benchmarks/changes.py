"""The changes that a copy must survive, and sets of distinct images that look alike."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

Change = Callable[[Image.Image, np.random.Generator], Image.Image]
BICUBIC = Image.Resampling.BICUBIC


def _signed(rng: np.random.Generator, least: float, most: float) -> float:
    return rng.choice([-1, 1]) * rng.uniform(least, most)


def flip(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    return image.transpose(Image.Transpose(rng.integers(7)))


def rotate(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    return image.rotate(_signed(rng, 3, 15), BICUBIC)


def crop(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """To between 80% and 95% of each side, anywhere, enlarged to the old size."""
    size = rng.uniform(0.8, 0.95, 2) * image.size
    corner = rng.random(2) * (image.size - size)
    return image.resize(image.size, BICUBIC, box=(*corner, *(corner + size)))


def shift(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """By up to a tenth of each side, filled with black or with a reflection."""
    width, height = image.size
    x, y = round(_signed(rng, 0.03, 0.1) * width), round(_signed(rng, 0.03, 0.1) * height)
    margins = ((height, height), (width, width), (0, 0))
    padded = np.pad(np.asarray(image), margins, "constant" if rng.random() < 0.5 else "reflect")
    return Image.fromarray(padded[height + y : 2 * height + y, width + x : 2 * width + x])


def pad(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    border = round(rng.uniform(0.05, 0.25) * image.width)
    return ImageOps.expand(image, border, (int(rng.choice([0, 114, 255])),) * 3)


def letterbox(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Bars above and below, at the old size."""
    squeezed = image.resize((image.width, round(rng.uniform(0.6, 0.85) * image.height)), BICUBIC)
    return ImageOps.pad(squeezed, image.size, color=(int(rng.choice([0, 114])),) * 3)


def aspect(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    return image.resize((round(image.width * 1.6 ** _signed(rng, 0.4, 1)), image.height), BICUBIC)


def tone(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    gamma = 1.6 ** rng.uniform(-1, 1)
    image = image.point([round(255 * (level / 255) ** gamma) for level in range(256)] * 3)
    for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        image = enhancer(image).enhance(rng.uniform(0.7, 1.3))
    return image


def grey(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    return image.convert("L").convert("RGB")


def jpeg(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=int(rng.integers(40, 91)))
    return Image.open(buffer).convert("RGB")


def _word(rng: np.random.Generator, length: int) -> str:
    return "".join(map(chr, rng.integers(97, 123, length)))


def caption(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Eight outlined letters, an eighth of the image high, near its top or bottom."""
    layer = Image.new("RGBA", (256, 256))
    corner = (rng.uniform(5, 100), rng.choice([10, 210]))
    font = ImageFont.load_default(32)
    ImageDraw.Draw(layer).text(corner, _word(rng, 8), "white", font, stroke_width=2, stroke_fill="black")
    return Image.alpha_composite(image.convert("RGBA"), layer.resize(image.size, BICUBIC)).convert("RGB")


CHANGES: dict[str, Change] = {
    change.__name__: change
    for change in (flip, rotate, crop, shift, pad, letterbox, aspect, tone, grey, jpeg, caption)
}


def changed(image: np.ndarray, name: str, rng: np.random.Generator) -> np.ndarray:
    """After the named change, or for "two" after two different ones in a random order."""
    picture = Image.fromarray(image)
    for step in rng.choice(list(CHANGES), 2, replace=False) if name == "two" else [name]:
        picture = CHANGES[step](picture, rng)
    return np.asarray(picture)


def on_white(image: np.ndarray) -> np.ndarray:
    page = Image.new("RGB", (256, 256), "white")
    page.paste(Image.fromarray(image).resize((96, 96), BICUBIC), (80, 80))
    return np.asarray(page)


def framed(image: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Pasted over the middle third of the area of another photo."""
    page = Image.fromarray(frame).resize((128, 128), BICUBIC)
    page.paste(Image.fromarray(image).resize((74, 74), BICUBIC), (27, 27))
    return np.asarray(page)


def text_page(rng: np.random.Generator) -> np.ndarray:
    """Random words under the heading, and on the lines, that all pages share."""
    page = Image.new("RGB", (300, 400), "white")
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(11)
    draw.text((25, 15), "Quarterly report", "black", ImageFont.load_default(20))
    for top in range(50, 370, 16):
        line = " ".join(_word(rng, length) for length in rng.integers(2, 9, 16))
        draw.text((25, top), line[:46], "black", font)
    return np.asarray(page)


def mosaic(photo: np.ndarray, tiles: np.ndarray) -> np.ndarray:
    """A photo enlarged to 128 px, with detail at that size from sixteen faint tiles of 32 px."""
    fine = tiles.reshape(4, 4, 32, 32, 3).transpose(0, 2, 1, 3, 4).reshape(128, 128, 3)
    coarse = np.asarray(Image.fromarray(photo).resize((128, 128), BICUBIC))
    return (0.85 * coarse + 0.15 * fine).round().astype(np.uint8)
