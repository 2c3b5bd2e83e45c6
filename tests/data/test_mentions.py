"""An annotation that names its image still does after the image has moved."""

import json
from xml.etree import ElementTree

import pytest

from mismatch_audit import split
from tests.layouts import each, items, text
from tests.samples import encoded, put

DATA = items((("train", 12), ("test", 6)))


def labelme(name, number):
    shape = {"label": "cat", "points": [[1, 1], [4, 5]], "group_id": number}
    return json.dumps({"shapes": [shape], "imagePath": name, "imageWidth": 16, "imageHeight": 16})


def voc(name, number):
    root = ElementTree.fromstring(f"<annotation><filename/><id>{number}</id></annotation>")
    root[0].text = name
    return ElementTree.tostring(root).decode()


def named_in(file):
    if file.suffix == ".xml":
        root = ElementTree.parse(file)
        return root.findtext("filename"), int(root.findtext("id"))
    stored = json.loads(file.read_text())
    return stored["imagePath"], stored["shapes"][0]["group_id"]


@pytest.mark.parametrize("link", [False, True])
@pytest.mark.parametrize(
    ("image", "side", "mention"),
    [
        ("{0}/é{1}.png", "{0}/é{1}.json", "é{1}.png"),
        ("{0}/é&{1}.png", "{0}/é&{1}.xml", "é&{1}.png"),
        ("images/{0}/{0}{1}.png", "labels/{0}/{0}{1}.json", "..\\..\\images\\{0}\\{0}{1}.png"),
    ],
)
def test_an_escaped_name_or_a_path_in_an_annotation_follows_its_image(tmp_path, image, side, mention, link):
    images = {}
    for name, place, item in each(DATA):
        images[item.number] = encoded(item.image)
        put(tmp_path / "source" / image.format(name, place), images[item.number])
        write = voc if side.endswith(".xml") else labelme
        text(tmp_path / "source" / side.format(name, place), write(mention.format(name, place), item.number))

    split(tmp_path / "source", output=tmp_path / "new", ratios="50,50", ssim=1, link=link)

    files = (tmp_path / "new").glob(side.format("*", "*").replace("**", "*"))
    named = [(file.parent, *named_in(file)) for file in files]
    assert {n: (folder / name.replace("\\", "/")).read_bytes() for folder, name, n in named} == images
