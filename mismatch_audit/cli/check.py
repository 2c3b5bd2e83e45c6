from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from mismatch_audit.cli.options import OutputOptions
from mismatch_audit.core.options.checks import CheckOptions
from mismatch_audit.core.options.shared import OUTPUT_FLAG


@dataclass(frozen=True, kw_only=True)
class _Output(OutputOptions):
    output: Annotated[
        Path | None, replace(OUTPUT_FLAG, help="Write report.html, result.json and issues.csv here.")
    ] = None


def command(options: CheckOptions, shown: _Output) -> None:
    """Can the test figures be trusted, and if not, what do I do? Exits with 3 if a check fails.

    Example: `audit check photos/`
    """
    from mismatch_audit.checks.commands.check import audit_check
    from mismatch_audit.cli.output import gate, run

    gate(run(lambda: audit_check(**vars(options)), shown, shown.output))
