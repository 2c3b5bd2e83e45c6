"""The page as a co-author uses it: rounds of marks, a phone, a printer, dark mode and the keyboard."""

import csv
import re

import numpy as np
import pytest

from mismatch_audit import audit_check, audit_leaks
from mismatch_audit.checks.copies import review
from tests.copies.pictures import textures
from tests.render.browser import opened
from tests.samples import encoded, put

LEAKS = 12
# The tables that scroll sideways, or have a cell beyond the screen.
CUT_TABLES = """[...document.querySelectorAll(".table")].filter((table) => table.scrollWidth > table.clientWidth + 1
    || table.getBoundingClientRect().right > innerWidth).map((table) => table.innerText)"""
LINES_OF_FLAGS = (
    """[...document.querySelectorAll("[open] p .unbroken")].map((flag) => flag.getClientRects().length)"""
)


@pytest.fixture
def leaky(tmp_path):
    """Half of test is mirrored from train, and the other half is dark. One name is 200 characters long."""
    photos = textures(60)
    test = [*(photo[:, ::-1] for photo in photos[:LEAKS]), *(photo // 3 for photo in photos[36:])]
    for split, images in {"train": photos[:36], "test": test}.items():
        for number, image in enumerate(images):
            name = "x" * 196 if number == 0 else f"photo_{hash((number, len(images))) % 16**15:x}"
            put(tmp_path / f"birds/{split}/{'ab'[number % 2]}/{name}.png", encoded(image))
    return tmp_path / "birds"


def save(page, file):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save").press("Enter")
    download.value.save_as(file)
    with file.open(encoding="utf-8") as text:
        return [row["id"] for row in csv.DictReader(text)]


def test_marks_last_add_up_and_can_be_taken_back(audit, leaky, tmp_path, monkeypatch):
    monkeypatch.setattr(review, "MOST_PAIRS", 5)
    first, second, third = (tmp_path / f"{name}.csv" for name in ("first", "second", "third"))
    audit_leaks(leaky).save(tmp_path / "out")
    with opened(tmp_path / "out") as page:
        page.get_by_text("7 without pictures").press("Enter")
        boxes = page.get_by_role("checkbox")
        assert boxes.count() == LEAKS
        for place in (0, 1, 2, LEAKS - 1):
            boxes.nth(place).press("Space")
        for leave_and_return in (page.reload, lambda: (page.goto("about:blank"), page.go_back())):
            leave_and_return()
            assert page.locator("input:checked").count() == 4
            assert page.locator("#marks output").inner_text() == "4 marked"
        marked = save(page, first)

        audit_leaks(leaky, not_copies=first).save(tmp_path / "out")
        page.reload()
        earlier = page.get_by_role("region", name="Marked earlier").get_by_role("checkbox")
        assert page.locator("input:checked").count() == earlier.count() == 4
        earlier.first.uncheck()
        for place in (0, 1):
            boxes.nth(place).check()
        again = save(page, second)
        assert (len(again), set(marked) - set(again)) == (5, {marked[0]})
        for _ in range(5):
            page.locator("input:checked").first.click()
        assert save(page, third) == []

    def left(*files):
        flags = [word for file in files for word in ("--not-copies", file)]
        return len(audit("leaks", leaky, *flags, "--json").json["results"][0]["pairs"])

    assert (left(second), left(first, second), left(third)) == (LEAKS - 5, LEAKS - 6, LEAKS)


def luminance(colour):
    return np.mean([int(part) for part in re.findall(r"\d+", colour)[:3]])


def test_the_page_on_a_phone_a_desk_and_paper(leaky, tmp_path):
    audit_check(leaky, extractor="pixels", resolution=4, permutations=199).save(tmp_path / "out")
    with opened(tmp_path / "out", color_scheme="dark") as page:
        assert page.locator("h1").inner_text().startswith("birds")
        assert page.locator(".outcomes li").first.bounding_box()["y"] < 300
        links = page.locator(".outcomes :is(.fail, .warn) a")
        assert links.count() == page.locator(".outcomes :is(.fail, .warn)").count() > 2
        for link in links.all():
            assert page.locator(f"details[open]{link.get_attribute('href')}").count() == 1
        for table in page.locator("#mismatch table").all():
            assert "train" in table.text_content() and "test" in table.text_content()
        body = "getComputedStyle(document.body)"
        assert (
            luminance(page.evaluate(f"{body}.backgroundColor"))
            < 50
            < 200
            < luminance(page.evaluate(f"{body}.color"))
        )

        for width in (320, 390, 700, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(CUT_TABLES) == []
            assert set(page.evaluate(LINES_OF_FLAGS)) == {1}
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("thead:visible").count() == page.locator("table:visible").count()

        page.set_viewport_size({"width": 718, "height": 1000})  # A4 less its margins
        page.emulate_media(media="print")
        assert page.evaluate(CUT_TABLES) == []
        assert page.locator(".pair:visible").count() == LEAKS
        assert page.locator(".pairs").first.evaluate("list => list.scrollHeight <= list.clientHeight")
        assert page.locator(":is(button, input, select):visible").count() == 0
        assert luminance(page.evaluate(f"{body}.color")) < 50


def test_the_evidence_of_a_check_that_passed_is_folded_away(tmp_path):
    audit_leaks({"train": textures(8), "test": textures(4, seed=1)}).save(tmp_path)
    assert '<details class="evidence" id="copies">' in (tmp_path / "report.html").read_text(encoding="utf-8")
