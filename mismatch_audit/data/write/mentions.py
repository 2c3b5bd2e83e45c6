"""Pascal VOC and LabelMe name the image inside its annotation, which must follow when the image moves."""

import html
import json
import posixpath
import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple
from xml.sax.saxutils import escape

_JSON_TEXT = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
_XML_TEXT = re.compile(r'(?<=[>"])[^<>"]+(?=[<"])')


class SideMove(NamedTuple):
    """The paths of a side file and of its image, before and after."""

    path: str
    image: str
    new_path: str
    new_image: str

    def may_change(self) -> bool:
        stays = (self.path, self.image) == (self.new_path, self.new_image)
        if stays or not self.path.lower().endswith((".xml", ".json")):
            return False
        return _way(self.path, self.image) != _way(self.new_path, self.new_image)

    def rewritten(self, content: bytes) -> bytes:
        """Every other byte stays."""
        text = content.decode(errors="surrogateescape")
        if self.path.lower().endswith(".json"):
            text = self._replaced(text, _JSON_TEXT, json.loads, json.dumps)
        else:
            text = self._replaced(text, _XML_TEXT, html.unescape, _as_xml)
        return text.encode(errors="surrogateescape")

    def _replaced(
        self, text: str, pattern: re.Pattern[str], decode: Callable[[str], str], encode: Callable[[str], str]
    ) -> str:
        def replace(match: re.Match[str]) -> str:
            with suppress(ValueError):  # not JSON after all
                if (new := self._followed(old := decode(match[0]))) != old:
                    return encode(new)
            return match[0]

        return pattern.sub(replace, text)

    def _followed(self, value: str) -> str:
        """A path that led to the image still does. Any other that ends in its name gets the new name."""
        name, slashed = posixpath.basename(self.image), value.replace("\\", "/")
        if slashed.rpartition("/")[2] != name:
            return value
        if posixpath.normpath(posixpath.join(posixpath.dirname(self.path), slashed)) != self.image:
            return value.removesuffix(name) + posixpath.basename(self.new_image)
        return _way(self.new_path, self.new_image).replace("/", "\\" if "\\" in value else "/")


def _way(file: str, image: str) -> str:
    return posixpath.relpath(f"/{image}", posixpath.dirname(f"/{file}"))


def _as_xml(value: str) -> str:
    """In ASCII, which suits any encoding that the file declares."""
    return escape(value).encode("ascii", "xmlcharrefreplace").decode()
