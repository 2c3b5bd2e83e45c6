"""How many lines do `check` and `report` leave on a terminal, and does the advice of `check` work? Not for Windows."""

import argparse
import json
import os
import pty
import shlex
import subprocess
import sys
import tempfile
import termios
from contextlib import chdir, suppress
from pathlib import Path

import pyte

COLUMNS, ROWS = 100, 500
NETWORK = ["--extractor", "resnet18", "--resolution", "64"]


def on_a_terminal(*arguments: str) -> tuple[int, list[str]]:
    """The exit status, and the lines that stdout and stderr leave on the screen."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (ROWS, COLUMNS))
    environment = os.environ | {"TERM": "xterm", "COLUMNS": str(COLUMNS)}
    command = [sys.executable, "-m", "mismatch_audit", *arguments]
    process = subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    screen = pyte.Screen(COLUMNS, ROWS)
    stream = pyte.ByteStream(screen)
    with suppress(OSError):  # which is how Linux says that the process has ended
        while written := os.read(ours, 2**16):
            stream.feed(written)
    os.close(ours)
    lines = [line.rstrip() for line in screen.display[: screen.cursor.y]]
    print(f"$ audit {shlex.join(arguments)}", *lines, "", sep="\n", file=sys.stderr)
    return process.wait(), lines


def measure(dataset: str) -> dict[str, object]:
    status, lines = on_a_terminal("check", dataset)
    figures: dict[str, object] = {"check_lines": len(lines), "status": status}
    figures["report_lines"] = len(on_a_terminal("report", dataset, *NETWORK)[1])
    if advised := next((shlex.split(line)[1:] for line in lines if line.startswith("  audit ")), None):
        figures["repair_status"] = on_a_terminal(*advised)[0]
        figures["status_after"], lines = on_a_terminal("check", advised[-1])
        figures["lines_after"] = len(lines)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", help="names or paths")
    figures = {}
    for dataset in parser.parse_args().datasets:
        path = Path(dataset).absolute()
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            if is_path := path.exists():
                Path(path.name).symlink_to(path)  # so that the advice has the length that a user's would
            # With its slash, a folder called cifar10 is not taken for the dataset of that name.
            figures[path.name] = measure(f"./{path.name}" if is_path else dataset)
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
