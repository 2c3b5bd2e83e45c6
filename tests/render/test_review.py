"""The page's pairs in a browser, the list that it saves, and a result in a notebook."""

import base64
import io
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from mismatch_audit import AuditError, audit_leaks, audit_report, audit_score, split
from mismatch_audit.checks.copies import review
from mismatch_audit.core.blocks import Figure, Gallery, Tile
from mismatch_audit.render import figures, fonts, sheets
from tests.copies.pictures import textures
from tests.render.browser import opened
from tests.samples import FAST, contents, encoded, put, save_npz, splits

NAMES = ["猫", "=a\"b' <i>"]


@pytest.fixture
def leaky(tmp_path):
    """Four test images are mirrored train images, two of each class, and one is an exact copy."""
    photos = [np.asarray(Image.fromarray(photo).resize((200, 170))) for photo in textures(30)]
    for number, image in enumerate([*photos, *(photo[:, ::-1] for photo in photos[:4]), photos[4]]):
        put(
            tmp_path / f"d/{'train' if number < 20 else 'test'}/{NAMES[number % 2]}/{number}.png",
            encoded(image),
        )
    return tmp_path / "d"


def test_pairs_are_filtered_marked_by_keyboard_and_saved_for_other_commands(audit, leaky, tmp_path):
    audit("report", "--dataset", leaky, *FAST, "-o", tmp_path / "out")
    saved = tmp_path / "not-copies.csv"
    with opened(tmp_path / "out") as page:
        shown = page.locator(".pair:visible")
        assert shown.count() == 5
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert shown.first.locator("img").first.bounding_box()["width"] >= 160
        page.get_by_label("Similarity up to").fill("0.5")
        assert shown.count() == 0
        page.get_by_label("Similarity up to").fill("1")
        page.select_option("[name=split]", "test in train")
        page.select_option("[name=label]", NAMES[1])
        assert shown.count() == 2
        assert "mirrored" in shown.first.inner_text()
        shown.first.get_by_role("checkbox").focus()
        for key in ("Space", "Tab", "Space"):
            page.keyboard.press(key)
        with page.expect_download() as download:
            page.get_by_role("button", name="Save").press("Enter")
        download.value.save_as(saved)
        page.locator("#mismatch > summary").press("Enter")
        tile = page.locator(".tile").first
        small = tile.bounding_box()["width"]
        tile.focus()
        assert tile.bounding_box()["width"] > 2 * small

    left = audit_leaks(leaky, not_copies=saved).results[0]["pairs"]
    assert {pair["test_label"] for pair in left} == {NAMES[0]}
    assert audit_score(leaky, np.zeros(15, int), not_copies=saved).results[0]["n_leaked"] == 3
    assert split(leaky, not_copies=saved).results[0]["n_groups"] == 32
    assert f"--not-copies {saved}" in audit("leaks", "--dataset", leaky, "--not-copies", saved).out
    other = save_npz(tmp_path / "other", splits())
    assert audit("leaks", "--dataset", other, "--not-copies", saved).refused("No pair")


def test_the_page_reads_without_javascript(leaky, tmp_path):
    result = audit_leaks(leaky)
    result.save(tmp_path / "out")
    picture = result.results[0]["review"][0]["images"][0]["picture"]
    assert Image.open(io.BytesIO(base64.b64decode(picture))).size == (200, 170)
    with opened(tmp_path / "out", java_script_enabled=False) as page:
        assert page.locator(".pair:visible").count() == 5
        assert page.locator("button:visible, input:visible").count() == 0
        assert "Mark" not in page.inner_text("body")


def test_a_page_of_many_leaks_stays_small(tmp_path, monkeypatch):
    """Its size is that of the pairs shown, which are capped, and noise is the largest JPEG. At a fifth of the cap."""
    monkeypatch.setattr(review, "MOST_PAIRS", review.MOST_PAIRS // 5)
    images = np.random.default_rng(0).integers(256, size=(64, 224, 224, 3), dtype=np.uint8)
    result = audit_leaks((images, images), ssim=1)
    [entry] = result.results
    replace(result, results=[entry | {"pairs": entry["pairs"] * 313, "n_test": 20_032}]).save(tmp_path)
    assert "60 of the 20,032 pairs" in (tmp_path / "report.html").read_text()
    assert (tmp_path / "report.html").stat().st_size < 4e6


def test_a_name_that_no_font_has_stays_text_on_the_page_and_is_spelled_out_in_the_png(monkeypatch):
    monkeypatch.setattr(fonts, "family_with", lambda character: None)
    titles = []
    drawn = figures.render(Figure("f", "", lambda canvas: titles.append(canvas.subplots().set_title("猫 1"))))
    assert "猫 1" in drawn["svg"].decode()
    assert titles[0].get_text() == "U+732B  1"


def test_a_contact_sheet_has_its_images_and_keeps_a_name_that_no_font_has_as_text(monkeypatch):
    for module in (fonts, sheets):
        monkeypatch.setattr(module, "family_with", lambda character: None)
    Image.new("RGB", (4, 2), "red").save(file := io.BytesIO(), "PNG")
    red = base64.b64encode(file.getvalue()).decode()

    def sheet(caption):
        return sheets.contact_sheet(Gallery("g", "", [Tile([red, red], caption)]))

    drawn, crowded = sheet("猫<b>&"), [Tile([red, red], "猫" * 30), Tile([red, red])]
    assert "".join(ElementTree.fromstring(drawn["svg"]).itertext()) == "猫<b>&"
    assert sheet("U+732B <b>&") == {"png": drawn["png"]} != sheet("")
    pixels = np.asarray(Image.open(io.BytesIO(drawn["png"])))
    long = np.asarray(Image.open(io.BytesIO(sheets.contact_sheet(Gallery("g", "", crowded))["png"])))
    assert (long[170:, 340:] == 255).all()  # no caption reaches under the next tile
    assert (pixels == (255, 0, 0)).all(axis=2).sum() == 2 * 154 * 77


def test_a_result_in_a_notebook(audit, leaky, tmp_path):
    result = audit_report(str(leaky), extractor="pixels", resolution=4, splits=2, permutations=199)
    assert "5 of 15 test images" in result._repr_html_()
    assert len(result._repr_html_()) < 5000
    result.save(tmp_path / "saved")
    audit("report", "--dataset", leaky, *FAST, "-o", tmp_path / "out")
    assert contents(tmp_path / "saved").keys() == contents(tmp_path / "out").keys()
    pairs, classes, properties = map(result.to_frame, ("pairs", "classes", "properties"))
    assert (len(pairs), pairs["transform.mirror"].sum()) == (5, 4)
    assert {"query_path", "reference_path"} <= set(pairs)
    assert sorted(classes["name"]) == sorted(NAMES)
    assert len(properties) == 20
    with pytest.raises(AuditError, match="pairs"):
        result.to_frame("pears")
