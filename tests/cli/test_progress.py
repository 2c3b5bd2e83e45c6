from types import SimpleNamespace

import pytest

from mismatch_audit.cli import progress
from mismatch_audit.cli.progress import Terminal


def test_a_terminal_wraps_between_words_and_a_log_not_at_all(monkeypatch, capsys):
    text = f"Files such as {'deep/' * 12}a-1.png were taken as masks. If they are images, pass --masks none."
    monkeypatch.setenv("COLUMNS", "40")
    Terminal().say(text)
    assert capsys.readouterr().err == f"{text}\n"

    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    Terminal().say(text)
    lines = capsys.readouterr().err.splitlines()
    assert " ".join(lines) == text
    assert [line for line in lines if len(line) > 40] == [f"{'deep/' * 12}a-1.png"]


@pytest.fixture
def clock(monkeypatch):
    now = [1000.0]
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(progress, "ANNOUNCED_SECONDS", 60)
    return now


def worked(terminal, clock, steps):
    """A second each."""
    with terminal.track("Work", steps, "--less") as advance:
        for _ in range(steps):
            clock[0] += 1
            advance(1)


def times_said(capsys):
    return [line for line in capsys.readouterr().err.splitlines() if not line.endswith(" left")]


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        (50, []),
        (180, ['This will take about 3 minutes up to the end of "Work".', "Took 3 minutes."]),
    ],
)
def test_only_a_run_over_a_minute_says_its_time(clock, capsys, steps, said):
    terminal = Terminal()
    worked(terminal, clock, steps)
    terminal.finish()
    assert times_said(capsys) == said


def test_the_whole_runs_estimate_stands_for_its_parts(clock, capsys):
    terminal = Terminal()
    terminal.expect(lambda: 9000, "--less")
    worked(terminal, clock, 900)
    assert times_said(capsys) == [
        "This will take about 2.5 hours in all, by a few timed steps. Ctrl-C keeps finished work. Faster: --less"
    ]


def test_an_estimate_counts_the_steps_that_come_later(clock, capsys):
    terminal = Terminal()
    with terminal.followed_by("Work", 200):
        worked(terminal, clock, 40)
    worked(terminal, clock, 200)
    assert times_said(capsys) == ['This will take about 4 minutes up to the end of "Work".']
