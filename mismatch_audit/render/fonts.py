"""Names in any script stay legible in a figure: by an installed font that has their letters, or else by their codes."""

from functools import cache

import matplotlib.figure
import matplotlib.text
from matplotlib import font_manager

USUAL = "DejaVu Sans"  # which comes with matplotlib


@cache
def family_with(character: str) -> str | None:
    fonts = sorted(font_manager.fontManager.ttflist, key=lambda font: (font.name != USUAL, font.name))
    for font in fonts:
        regular = font.style == "normal" and font.weight == 400
        has_letters = "Last Resort" not in font.name and "Emoji" not in font.name
        if regular and has_letters and font_manager.get_font(font.fname).get_char_index(ord(character)):
            return font.name
    return None


def file_of(family: str) -> str:
    return str(font_manager.findfont(font_manager.FontProperties(family=[family])))


def spelled_out(text: str) -> str:
    """With `U+732B` for a character that is in no font, in place of a row of equal empty boxes."""
    return "".join(c if c.isascii() or family_with(c) else f"U+{ord(c):04X} " for c in text)


def _non_ascii_texts(canvas: matplotlib.figure.Figure) -> list[matplotlib.text.Text]:
    return [text for text in canvas.findobj(matplotlib.text.Text) if not text.get_text().isascii()]


def use_installed_fonts(canvas: matplotlib.figure.Figure) -> bool:
    """Give each text the fonts that have its characters. Returns False if some character is in no font."""
    complete = True
    for text in _non_ascii_texts(canvas):
        families = [family_with(character) for character in text.get_text() if not character.isascii()]
        text.set_fontfamily(list(dict.fromkeys([USUAL, *filter(None, families)])))
        complete &= None not in families
    return complete


def spell_out_missing(canvas: matplotlib.figure.Figure) -> None:
    for text in _non_ascii_texts(canvas):
        text.set_text(spelled_out(text.get_text()).strip())
