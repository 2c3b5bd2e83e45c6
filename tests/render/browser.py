"""A page in Chromium."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def opened(folder, width=390, **options):
    """The report in `folder`, on a phone's screen. It may log nothing, open no dialog and request no other file."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("Chromium is not on PATH")
    address = (folder / "report.html").as_uri()
    events, requests = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(viewport={"width": width, "height": 800}, **options)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda happened: events.append(happened))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        yield page
    assert not events
    assert not [url for url in requests if not url.startswith((address, "data:", "blob:"))]
