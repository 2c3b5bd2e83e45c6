"""Real processes for tests. They fork from one server that has imported the package, which saves seconds for each."""

import multiprocessing
import os
import pkgutil
import socket
import sys

METHOD = "spawn" if sys.platform == "win32" else "forkserver"
CONTEXT = multiprocessing.get_context(METHOD)
CONTEXT.set_forkserver_preload(
    ["tests.conftest", "tests.samples", "mismatch_audit.render.files", "timm", "distributed"]
)


def _call(environment, function, arguments, log):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, ending in ((1, "out"), (2, "err")) if log else ():
        os.dup2(os.open(f"{log}{os.environ.get('RANK', '')}.{ending}", os.O_WRONLY | os.O_CREAT), descriptor)
    sys.exit(function(*arguments))


def start(function, *arguments, log=None, **environment):
    """A process with our folder and environment, whose exit status is what the function returns.

    It prints to the files `log`.out and `log`.err, with any rank before the dot.
    """
    given = (os.environ | environment, function, arguments, log)
    process = CONTEXT.Process(target=_call, args=given, daemon=True)
    process.start()
    return process


def status_of(process):
    process.join(300)
    return process.exitcode


def on_two_ranks(function, *arguments, log=None):
    """The statuses of two processes with the environment that torchrun gives, on 127.0.0.1."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": "2"}
    shared["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    ranks = [start(function, *arguments, log=log, **shared, RANK=rank, LOCAL_RANK=rank) for rank in "01"]
    return list(map(status_of, ranks))


def command(*words):
    from mismatch_audit.cli.app import run

    return run(list(map(str, words)))


def killed_during(owner, name, calls, *words):
    """Run a command, and die with status 9 after so many calls of a function."""
    owner, allowed = pkgutil.resolve_name(owner), iter(range(calls))
    real = getattr(owner, name)
    setattr(owner, name, lambda *a, **k: os._exit(9) if next(allowed, None) is None else real(*a, **k))
    return command(*words)
