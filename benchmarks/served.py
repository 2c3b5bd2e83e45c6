"""`audit`, with every download taken from a server of stand-ins.

python -m benchmarks.served URL ARGUMENTS, where URL/checksums.json gives the SHA-256 of each file that is served.
"""

import signal
import sys
from dataclasses import replace

import requests

from mismatch_audit.cli import app
from mismatch_audit.data.download import Remote
from mismatch_audit.data.named import NAMED
from mismatch_audit.measure import extractors


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with Ctrl-C ignored
    url = sys.argv.pop(1)
    checksums = requests.get(f"{url}/checksums.json", timeout=10).json()

    def served(remote: Remote) -> Remote:
        return Remote(f"{url}/{remote.name}", f"sha256:{checksums.get(remote.name)}")

    for name, named in NAMED.items():
        NAMED[name] = replace(named, remotes=tuple(map(served, named.remotes)))
    extractors.INCEPTION_WEIGHTS = served(extractors.INCEPTION_WEIGHTS)
    app.main()


if __name__ == "__main__":
    main()
