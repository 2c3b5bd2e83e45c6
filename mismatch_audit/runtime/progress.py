"""Progress, reported to whoever listens. The library is silent until cli/ installs a listener."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], None]


class Listener:
    def say(self, text: str) -> None:
        pass

    def has_said(self, text: str) -> bool:
        return False

    def expect(self, seconds: Callable[[], float], faster: str | None) -> None:
        pass

    def followed_by(self, label: str, steps: int) -> AbstractContextManager[None]:
        return nullcontext()

    def finish(self) -> None:
        pass

    def track(self, label: str, total: int, faster: str | None) -> AbstractContextManager[Advance]:
        return nullcontext(lambda steps: None)


_SILENT = Listener()
_listener: ContextVar[Listener] = ContextVar("listener", default=_SILENT)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def say(text: str) -> None:
    _listener.get().say(text)


def was_said(text: str) -> bool:
    return _listener.get().has_said(text)


def track(label: str, total: int, *, faster: str | None = None) -> AbstractContextManager[Advance]:
    """Follow `total` steps of work. `faster` holds options to suggest if that will take over ten minutes."""
    return _listener.get().track(label, total, faster)


def expect(seconds: Callable[[], float], *, faster: str | None = None) -> None:
    """Announce how long all the rest of the run will take. `seconds` is called only if somebody listens."""
    _listener.get().expect(seconds, faster)


def followed_by(label: str, steps: int) -> AbstractContextManager[None]:
    """While this lasts, an estimate for work of that label counts these further steps, which come later."""
    return _listener.get().followed_by(label, steps)


def finish() -> None:
    """The run has ended well."""
    _listener.get().finish()


def stage(label: str) -> AbstractContextManager[Advance]:
    """Show what is being done while it lasts. It leaves no line behind."""
    return track(label, 0)
