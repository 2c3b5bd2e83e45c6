"""Flags from dataclasses of options, and the options that only the command line has."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, get_args, get_origin

from typer import Argument, Option

from mismatch_audit.core.options.shared import OUTPUT_FLAG
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.options import OUTPUT, Flag, Options, declared, flag_name


@dataclass(frozen=True, kw_only=True)
class JsonOption(Options):
    json: Annotated[bool, Flag("Print one JSON object and nothing else.", OUTPUT)] = False


@dataclass(frozen=True, kw_only=True)
class ShownOptions(JsonOption):
    verbose: Annotated[bool, Flag("Print the evidence too.", OUTPUT)] = False


@dataclass(frozen=True, kw_only=True)
class OutputOptions(ShownOptions):
    output: Annotated[Path | None, OUTPUT_FLAG] = None


@dataclass(frozen=True, kw_only=True)
class MismatchGate(Options):
    fail_on_mismatch: Annotated[
        bool, Flag("Exit with 3 on a mismatch in any pair of splits, corrected for their number.", OUTPUT)
    ] = False

    @property
    def checks(self) -> list[str]:
        return ["mismatch"] if self.fail_on_mismatch else []


@dataclass(frozen=True, kw_only=True)
class LeakGate(Options):
    fail_on_leaks: Annotated[
        bool, Flag("Exit with 3 if any two splits share an image, a part of one or a group.", OUTPUT)
    ] = False

    @property
    def checks(self) -> list[str]:
        return ["copies", "overlaps", "groups"] if self.fail_on_leaks else []


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """The command as typer wants it: each of its parameters that is a dataclass of options becomes that one's flags."""
    own = inspect.signature(command).parameters
    groups = {
        name: each.annotation
        for name, each in own.items()
        if isinstance(each.annotation, type) and issubclass(each.annotation, Options)
    }

    arguments = {
        field: flag.argument
        for group in groups.values()
        for field, (_, flag) in declared(group).items()
        if flag.argument
    }

    def flat(**given: Any) -> None:
        for field, argument in arguments.items():
            given[field] = _named_once(field, given[argument], given[field])
        # A flag that was not given keeps the dataclass's default.
        built = {
            name: group(
                **{field: given[field] for field in declared(group) if given[field] not in (None, [], ())}
            )
            for name, group in groups.items()
        }
        command(**built, **{name: given[name] for name in own if name not in groups})

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for name, each in own.items() if name not in groups]
    parameters += [
        _argument(group, field)
        for group in groups.values()
        for field in declared(group)
        if field in arguments
    ]
    parameters += [
        _flag(group, field.name, field.default) for group in groups.values() for field in fields(group)
    ]
    flat.__doc__ = command.__doc__
    flat.__annotations__ = {each.name: each.annotation for each in parameters}
    vars(flat)["__signature__"] = inspect.Signature(parameters)
    return flat


def _argument(group: type, field: str) -> inspect.Parameter:
    flag = declared(group)[field][1]
    assert flag.argument is not None
    argument = Argument(help=f"The same as {flag_name(field)}: a name or a path.", show_default=False)
    annotation = Annotated[flag.takes, argument]  # type: ignore[name-defined]
    return inspect.Parameter(
        flag.argument, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _named_once(field: str, argument: Any, flagged: Any) -> Any:
    if argument not in (None, [], ()) and flagged not in (None, [], ()):
        raise AuditError(f"Name the {field} once: as an argument, or with {flag_name(field)}.")
    return flagged if argument in (None, [], ()) else argument


def _flag(group: type, name: str, default: Any) -> inspect.Parameter:
    kind, flag = declared(group)[name]
    kind = flag.takes or kind
    containers: list[Any] = [get_origin(each) for each in get_args(kind)]
    if list in containers:
        default = None
    elif default is None and NoneType not in get_args(kind):
        default = inspect.Parameter.empty  # which makes it required
    option = Option(
        *(flag.spellings or [flag_name(name)]),
        help=flag.help,
        rich_help_panel=flag.panel,
        show_default=flag.shown_default or True,
        metavar="A B" if tuple in containers else None,
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )
