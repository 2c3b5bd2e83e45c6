"""Progress on stderr: a bar in a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from mismatch_audit.core.blocks import printable
from mismatch_audit.runtime.progress import Advance, Listener
from mismatch_audit.runtime.words import duration, wrapped

ANNOUNCED_SECONDS = 60  # a longer run says its time, beforehand and at its end
LONG_SECONDS = 600  # and a longer one how to be faster
_SETTLED_SECONDS = 15  # of work, before an estimate is worth printing
_LOG_SECONDS = 60
_CORRECTED_AT = 3  # times what was announced


class Terminal(Listener):
    def __init__(self) -> None:
        self.console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
        self.bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            console=self.console,
            transient=True,
            redirect_stdout=False,
        )
        self.started = time.monotonic()
        self.announced = 0.0  # the seconds that the user was told to expect
        self.planned = False  # whether that covers the whole run
        self.later_steps: dict[str, int] = {}  # by label
        self.said: set[str] = set()

    def has_said(self, text: str) -> bool:
        return text in self.said

    def say(self, text: str) -> None:
        self.said.add(text)
        for line in printable(text).splitlines():
            self.console.print(wrapped(line, self.console.width) if self.console.is_terminal else line)

    def expect(self, seconds: Callable[[], float], faster: str | None) -> None:
        total = seconds() + self._elapsed()
        if total > ANNOUNCED_SECONDS:
            self.planned = True
            self._announce(total, "in all, by a few timed steps", faster)

    @contextmanager
    def followed_by(self, label: str, steps: int) -> Iterator[None]:
        self.later_steps[label] = steps
        try:
            yield
        finally:
            del self.later_steps[label]

    def finish(self) -> None:
        if self._elapsed() > ANNOUNCED_SECONDS:
            self.say(f"Took {duration(self._elapsed())}.")

    def _elapsed(self) -> float:
        return time.monotonic() - self.started

    def _announce(self, total: float, scope: str, faster: str | None) -> None:
        self.announced = total
        advice = f" Ctrl-C keeps finished work. Faster: {faster}" if faster and total > LONG_SECONDS else ""
        self.say(f"This will take about {duration(total)} {scope}.{advice}")

    @contextmanager
    def track(self, label: str, total: int, faster: str | None) -> Iterator[Advance]:
        task = self.bars.add_task(printable(label), total=total or None)
        if self.console.is_terminal:
            self.bars.start()
        done = first_done = 0
        started = due = 0.0

        def advance(steps: int) -> None:
            nonlocal done, first_done, started, due
            self.bars.advance(task, steps)
            done += steps
            now = time.monotonic()
            if not started:  # the first step holds start-up costs, or the part that a resumed run skips
                started, first_done, due = now, done, now + _SETTLED_SECONDS
            elif now >= due and first_done < done < total:
                due = now + _LOG_SECONDS
                steps = total + self.later_steps.get(label, 0)
                left = (steps - done) * (now - started) / (done - first_done)
                self._estimate(label, done / steps, left, faster)

        try:
            yield advance
        finally:
            self.bars.remove_task(task)
            if self.console.is_terminal and not self.bars.tasks:
                self.bars.stop()

    def _estimate(self, label: str, share: float, left: float, faster: str | None) -> None:
        if not self.console.is_terminal and left >= _LOG_SECONDS:
            self.say(f"{label}: {share:.0%}, {timedelta(seconds=round(left))} left")
        total = self._elapsed() + left
        # Without a plan only the present step is known, so a much longer one corrects what was said.
        if not self.planned and total > max(ANNOUNCED_SECONDS, _CORRECTED_AT * self.announced):
            self._announce(total, f'up to the end of "{label}"', faster)
