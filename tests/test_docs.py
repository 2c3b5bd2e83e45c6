"""The manual's links lead somewhere, and its commands are ones that we take."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.release import contract

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", page.read_text("utf-8"))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_has_its_target(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_every_command_shown_has_those_flags():
    flags = contract.flags()
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    shown = re.findall(r"(?m)(?:^|`|\$ |bin/)audit ([a-z]+)([^`#\n]*)", text)
    assert {command for command, _ in shown} == flags.keys()
    for command, rest in shown:
        used = {word for word in shlex.split(rest) if word.startswith("-")}
        assert used <= flags[command].keys(), f"audit {command}{rest}"


def test_the_readmes_commands_on_digits_work_as_typed(audit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = re.findall(
        r"(?m)(?:^|bin/)audit (\w+ [^#\n]*digits[^#\n]*)", (ROOT / "README.md").read_text("utf-8")
    )
    outcomes = [audit(*shlex.split(line)) for line in lines]
    assert [outcome.status for outcome in outcomes] == [0, 3, 0, 0]
    assert outcomes[0].out.startswith("FAIL  mismatch")
    assert Path("report/report.html").is_file()


def test_the_screen_in_the_manual_is_the_real_one(audit, real_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.unpack_archive(real_data / "published/milk-jugs.zip")
    outcome = audit("check", "milk-jugs")
    first, last = outcome.err.splitlines()
    screen = " ".join([first, *outcome.out.split(), last])
    # These counts rest on a few pairs near a threshold, which another processor may round the other way.
    marginal = r"\d+(?= of 18 test images share a part with a val| images repeat| in train, )"
    shown = " ".join((ROOT / "README.md").read_text("utf-8").split())
    assert re.sub(marginal, "", screen) in re.sub(marginal, "", shown)
