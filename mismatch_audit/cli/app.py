"""The command's entry point: its subcommands, and how a failure becomes an exit status."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
import typer.core

from mismatch_audit.cli.options import with_flags
from mismatch_audit.cli.program import Interrupted, program_name
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.version import __version__

# Each is a module of this package with a function `command`, which imports what it needs only when it runs.
JOBS = {
    "Check a dataset": ["check", "leaks", "explain", "report"],
    "Repair it": ["split", "remix"],
    "Evaluate a model": ["score", "samples"],
    "The papers' experiments": ["fid", "bpd", "classifier", "gaps", "simulate"],
    "Downloads and the cache": ["datasets", "cache"],
}
COMMANDS = [name for names in JOBS.values() for name in names]
BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 1  # 1 is what typer and rich give for a closed pipe
_OBJECTS_A_COLLECTION = 50_000
_NO_MEMORY = "Out of memory. Try a smaller --size, --resolution or --batch-size."


class _BareSwitches:
    """In --help, a switch takes no value, so none is shown."""

    def get_params(self, context: Any) -> list[Any]:
        parameters = super().get_params(context)  # type: ignore[misc]
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters


class _Command(_BareSwitches, typer.core.TyperCommand):
    pass


class _Group(_BareSwitches, typer.core.TyperGroup):
    pass


app = typer.Typer(
    cls=_Group,
    add_completion=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _job, _names in JOBS.items():
    for _name in _names:
        _command = with_flags(import_module(f"mismatch_audit.cli.{_name}").command)
        app.command(_name, cls=_Command, rich_help_panel=_job)(_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"mismatch-audit {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Do an image dataset's splits come from one distribution, and are they free of leaks?

    Try it: `audit check digits`
    """
    from mismatch_audit.cli.progress import Terminal
    from mismatch_audit.runtime.progress import listening

    context.with_resource(listening(Terminal()))


def run(arguments: Sequence[str]) -> int:
    """The exit status of one command line."""
    try:
        status = app(list(arguments) or ["--help"], prog_name=program_name(), standalone_mode=False) or 0
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except Interrupted as interruption:
        print(f"Interrupted. {interruption}", file=sys.stderr)
        return INTERRUPTED
    except typer.TyperException as error:
        return _refuse(f"{error.format_message()}\nSee --help.")
    except AuditError as error:
        return _refuse(str(error))
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        return _refuse(
            f"{error.strerror or error}{place}.\nCheck the disk's space and permissions, and run it again."
        )
    except MemoryError:
        return _refuse(_NO_MEMORY)
    except RuntimeError as error:
        from mismatch_audit.runtime.devices import out_of_memory

        if "DefaultCPUAllocator" in str(error):  # which is how torch runs out of RAM
            return _refuse(_NO_MEMORY)
        if not out_of_memory(error):
            raise
        return _refuse(
            "The GPU ran out of memory. Finished work is kept.\n"
            "Free some, or try a smaller --resolution or --batch-size, or --device cpu."
        )
    if status == INTERRUPTED:
        print("Interrupted. Finished work is kept: the same command goes on from it.", file=sys.stderr)
    return status


def _refuse(message: str) -> int:
    from mismatch_audit.core.blocks import printable

    print(f"Error: {printable(message)}", file=sys.stderr)
    return BAD_INPUT


def main() -> None:
    # Redirected on Windows, they would be cp1252, which lacks most letters.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    # NumPy's and SciPy's idle threads would spin after each product, on the cores that torch needs next.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # Searching the libraries' million objects for garbage, as they load and again at exit, costs a second.
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
