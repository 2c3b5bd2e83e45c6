"""The command has two names, because macOS has an `audit` of its own."""

import sys
from pathlib import Path


class Interrupted(Exception):
    """Ctrl-C, where the way on is not the same command again. Its message says what is."""


def program_name() -> str:
    return "mismatch-audit" if Path(sys.argv[0]).stem == "mismatch-audit" else "audit"
