"""A gallery as one picture: a contact sheet."""

import base64
import io
import math
from functools import cache
from itertools import groupby
from xml.sax.saxutils import escape

from PIL import Image, ImageDraw, ImageFont

from mismatch_audit.core.blocks import Gallery, printable
from mismatch_audit.render.fonts import USUAL, family_with, file_of, spelled_out

_IMAGES_A_ROW = 10
_IMAGE_SIDE, _GAP, _CELL_WIDTH, _CELL_HEIGHT = 154, 3, 170, 230  # pixels
_FONT_SIZE, _LINE_HEIGHT, _FIRST_BASELINE = 15, 18, 179
_LETTERS_AN_IMAGE = 20
Line = tuple[str, float, float]  # a caption's line, its middle and its baseline


def contact_sheet(gallery: Gallery) -> dict[str, bytes]:
    """The file's content, by format. There is also an SVG if no installed font has one of the characters."""
    sheet, lines = _laid_out(gallery)
    files = {}
    if any(spelled_out(text) != text for text, _, _ in lines):
        files["svg"] = _svg(sheet, lines)
    draw = ImageDraw.Draw(sheet)
    for text, middle, baseline in lines:
        runs, width = _fitting_runs(text, _CELL_WIDTH * _per_tile(gallery))
        left = middle - width / 2
        for run, font in runs:
            draw.text((round(left), baseline), run, "black", font, anchor="ls")
            left += font.getlength(run)
    return files | {"png": _png(sheet)}


def _per_tile(gallery: Gallery) -> int:
    return max(len(tile.images) for tile in gallery.tiles)


def _fitting_runs(text: str, room: int) -> tuple[list[tuple[str, ImageFont.FreeTypeFont]], float]:
    """The text in runs of one font, and their width. Wide or spelled-out letters are cut until they fit."""
    by_family = groupby(spelled_out(text), lambda character: family_with(character) or USUAL)
    runs = [("".join(characters), _font(family)) for family, characters in by_family]
    width = sum(font.getlength(run) for run, font in runs)
    return (
        (runs, width) if width <= room or len(text) <= 3 else _fitting_runs(_cut(text, len(text) - 1), room)
    )


def _laid_out(gallery: Gallery) -> tuple[Image.Image, list[Line]]:
    """The sheet without its captions, and those."""
    per_tile = _per_tile(gallery)
    columns = max(1, min(len(gallery.tiles), _IMAGES_A_ROW // per_tile))
    size = (_CELL_WIDTH * per_tile * columns, _CELL_HEIGHT * math.ceil(len(gallery.tiles) / columns))
    sheet, lines = Image.new("RGB", size, "white"), list[Line]()
    for index, tile in enumerate(gallery.tiles):
        row, column = divmod(index, columns)
        middle, top = (column + 0.5) * per_tile * _CELL_WIDTH, row * _CELL_HEIGHT
        for place, image in enumerate(map(_fitted, tile.images)):
            centre = middle + (place - (per_tile - 1) / 2) * (_IMAGE_SIDE + _GAP)
            sheet.paste(image, (round(centre - image.width / 2), top + (_CELL_WIDTH - image.height) // 2))
        for number, text in enumerate(printable(tile.caption).splitlines()[:3]):
            baseline = top + _FIRST_BASELINE + number * _LINE_HEIGHT
            lines.append((_cut(text, _LETTERS_AN_IMAGE * per_tile), middle, baseline))
    return sheet, lines


def _fitted(encoded: str) -> Image.Image:
    """An enlarged image shows its pixels."""
    image = Image.open(io.BytesIO(base64.b64decode(encoded)), formats=["PNG", "JPEG"]).convert("RGB")
    factor = _IMAGE_SIDE / max(image.size)
    width, height = (max(1, round(side * factor)) for side in image.size)
    return image.resize((width, height), Image.Resampling.NEAREST if factor > 1 else Image.Resampling.LANCZOS)


def _cut(line: str, width: int) -> str:
    """It keeps the end too, where file names often differ."""
    return line if len(line) <= width else f"{line[: width - 1 - width // 3]}…{line[-(width // 3) :]}"


@cache
def _font(family: str) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file_of(family), _FONT_SIZE)


def _png(sheet: Image.Image) -> bytes:
    sheet.save(buffer := io.BytesIO(), "PNG", compress_level=3, dpi=(200, 200))
    return buffer.getvalue()


def _svg(sheet: Image.Image, lines: list[Line]) -> bytes:
    """Its reader is likely to have the font that this machine lacks."""
    size = f'width="{sheet.width}" height="{sheet.height}"'
    texts = "".join(f'<text x="{x}" y="{y}">{escape(text)}</text>' for text, x, y in lines)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="{_FONT_SIZE}" '
        f'text-anchor="middle"><image {size} href="data:image/png;base64,'
        f'{base64.b64encode(_png(sheet)).decode()}"/>{texts}</svg>'
    ).encode()
