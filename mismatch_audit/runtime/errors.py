"""The one exception that users see, and the checks that raise it."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from importlib import import_module
from types import ModuleType


class AuditError(ValueError):
    """Bad input or usage. The message names the cause and the remedy; the command exits with 2."""


class WeightsUnavailable(AuditError):
    """A network's weights could not be downloaded."""


def listing(names: Iterable[object], most: int = 8) -> str:
    """Names for a message: the first few, and a count of the rest."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def check_choice(option: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise AuditError(f"Unknown {option} '{value}'. Choose from: {', '.join(choices)}.")


def check_range(option: str, value: float | None, least: float, most: float | None = None) -> None:
    """Refuse a number outside its limits. None stands for a default, and passes."""
    if value is not None and not (least <= value and (most is None or value <= most)):
        limits = f"at least {least:,}" if most is None else f"between {least:,} and {most:,}"
        raise AuditError(f"{option} must be {limits}, not {value}.")


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:200].rstrip(".") or type(error).__name__


@contextmanager
def reading(name: object, remedy: str = "Check that the file is whole") -> Iterator[None]:
    """Name the file when a parser fails on it. Parsers raise every kind of exception on damaged input."""
    try:
        yield
    except AuditError:
        raise
    except Exception as error:
        raise AuditError(f"Cannot read {name}: {first_line(error)}.\n{remedy}.") from error


def forgiving(enabled: bool) -> AbstractContextManager[None]:
    """If enabled, an AuditError ends the block and goes no further."""
    return suppress(AuditError) if enabled else nullcontext()


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise AuditError(
            f"This needs the optional package {module}.\n"
            f'In a clone of mismatch-audit, run: pip install ".[{extra}]"'
        ) from error


def check_format(file: object, stored: int, newest: int) -> None:
    if stored > newest:
        raise AuditError(f"{file} has format {stored}, from a later release. Upgrade mismatch-audit.")
