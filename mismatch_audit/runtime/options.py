"""How an option is declared: once, as a dataclass field with its type, default, limits and help.

A command's flags and its function's keywords are both made from its dataclass. Declaring them imports no torch.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, ParamSpec, TypeVar, get_args

from mismatch_audit.runtime.errors import check_choice, check_range

Keywords = ParamSpec("Keywords")
Given = TypeVar("Given")
Outcome = TypeVar("Outcome")

DATA, FEATURES, COMPUTE, OUTPUT = "Data", "Features", "Compute", "Output"  # the panels of --help
EXTRACTOR_NAMES = (
    "inception, inception-clean, dinov2-large, dinov2 (ViT-S), resnet18, pixels, timm:NAME or hf:NAME"
)
ExtractorChoice = str | Callable[[Any], Any]  # a name, or a function from a uint8 NCHW tensor to (N, d)


@dataclass(frozen=True)
class Flag:
    help: str
    panel: str | None = None
    least: float | None = None
    most: float | None = None
    choices: tuple[str, ...] = ()
    shown_default: str | None = None
    takes: Any = None  # the type on the command line, if Python accepts more
    spellings: tuple[str, ...] = ()  # if not the field's name
    argument: str | None = None  # its name as an argument of the command, if it may also be given so


def flag_name(field: str) -> str:
    return "--" + field.replace("_", "-")


def declared(options: type) -> dict[str, tuple[Any, Flag]]:
    """Each field's type and flag."""
    return {field.name: get_args(field.type) for field in fields(options)}


@dataclass(frozen=True, kw_only=True)
class Options:
    def __post_init__(self) -> None:
        for name, (_, flag) in declared(type(self)).items():
            value = getattr(self, name)
            if flag.least is not None:
                check_range(flag_name(name), value, flag.least, flag.most)
            if flag.choices and value is not None:
                check_choice(flag_name(name), value, flag.choices)


def takes(
    options: Callable[Keywords, Given],
) -> Callable[[Callable[[Given], Outcome]], Callable[Keywords, Outcome]]:
    """Turn a function of an options dataclass into a function of its fields, as mypy, editors and help() see it."""

    def decorate(function: Callable[[Given], Outcome]) -> Callable[Keywords, Outcome]:
        @wraps(function)
        def public(*arguments: Keywords.args, **keywords: Keywords.kwargs) -> Outcome:
            given = options(*arguments, **keywords)
            from mismatch_audit.runtime.devices import without_autocast

            with without_autocast():
                return function(given)

        parameters = inspect.signature(options).parameters.values()
        signature = inspect.signature(function).replace(
            parameters=[each.replace(annotation=get_args(each.annotation)[0]) for each in parameters]
        )
        vars(public)["__signature__"] = signature
        return public

    return decorate


@dataclass(frozen=True, kw_only=True)
class SeedOption(Options):
    seed: Annotated[int, Flag("Seed of every random choice.", least=0, most=2**32 - 1)] = 0


@dataclass(frozen=True, kw_only=True)
class AlphaOption(Options):
    alpha: Annotated[float, Flag("The false-alarm rate; intervals cover 1 - alpha.")] = 0.01


@dataclass(frozen=True, kw_only=True)
class DeviceOption(Options):
    device: Annotated[str, Flag("auto, cpu, cuda, cuda:N or mps.", COMPUTE)] = "auto"


@dataclass(frozen=True, kw_only=True)
class NetworkOptions(DeviceOption):
    """How a network is run, to extract or to train."""

    resolution: Annotated[
        int | None, Flag("Resize images to this many pixels a side.", least=1, most=4096)
    ] = None
    precision: Annotated[
        str,
        Flag("auto, fp32 (the reference), fp16 or bf16.", COMPUTE, choices=("auto", "fp32", "fp16", "bf16")),
    ] = "auto"
    batch_size: Annotated[int | None, Flag("Images in a batch.", COMPUTE, least=1, most=65_536)] = None


@dataclass(frozen=True, kw_only=True)
class ExtractorOptions(NetworkOptions):
    extractor: Annotated[
        ExtractorChoice,
        Flag(f"{EXTRACTOR_NAMES}.", FEATURES, takes=str),
    ] = "inception"
    weights: Annotated[
        str | Path | None,
        Flag("The extractor's weights, in place of its download.", FEATURES, takes=Path | None),
    ] = None


@dataclass(frozen=True, kw_only=True)
class LongRunOptions(Options):
    compile: Annotated[bool, Flag("Compile the network first; pays on long runs.", COMPUTE)] = False
    scheduler: Annotated[
        str | None, Flag("Send the work to the Dask scheduler at this address.", COMPUTE)
    ] = None
    workers: Annotated[int | None, Flag("Start this many worker processes on this machine.", COMPUTE)] = None
