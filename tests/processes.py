"""Real processes for tests. They fork from one server that has imported the package, which saves seconds for each."""

import multiprocessing
import os
import socket
import sys

_METHOD = "spawn" if sys.platform == "win32" else "forkserver"
_IMPORTED = ["tests.conftest", "tests.samples", "mismatch_audit.render.files", "torch._dynamo"]
CONTEXT = multiprocessing.get_context(_METHOD)
CONTEXT.set_forkserver_preload(_IMPORTED)


def _call(environment, function, arguments):
    os.environ.clear()
    os.environ.update(environment)
    sys.exit(function(*arguments))


def start(function, *arguments, **environment):
    """A process with our folder and environment, whose exit status is what the function returns."""
    process = CONTEXT.Process(target=_call, args=(os.environ | environment, function, arguments), daemon=True)
    process.start()
    return process


def status_of(process):
    process.join(300)
    return process.exitcode


def on_two_ranks(function, *arguments):
    """The statuses of two processes with the environment that torchrun gives, on 127.0.0.1."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": "2"}
    shared["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    ranks = [start(function, *arguments, **shared, RANK=rank, LOCAL_RANK=rank) for rank in "01"]
    return list(map(status_of, ranks))
