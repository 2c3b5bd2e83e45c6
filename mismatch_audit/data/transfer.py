"""One download over a bad line.

The bytes gather in NAME.part, which outlasts the run. Every address serves the same file, so any of them can go on
where another stopped. The file gets its name only once its checksum is right.
"""

import time
from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path

import requests
import tenacity

from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.files import matches
from mismatch_audit.runtime.progress import say, track

LONGEST_PAUSE_SECONDS = 30
# A round tries each address once. We give up after this many in a row that bring no new byte.
FRUITLESS_ROUNDS = 7  # the pauses between them double, and add up to a minute
ROUNDS_OFFLINE = 2  # if no server has answered at all
TIMEOUT_SECONDS = (10, 30)  # to connect, and between two reads
# A slow host gives way to the next address, once.
JUDGED_AFTER_SECONDS = 20  # of receiving, before its speed counts
TOO_LONG_SECONDS = 600  # for the rest of the file, at that speed

_CHUNK_BYTES = 2**14
_WORTH_REPEATING = {408, 425, 429, *range(500, 600)}


class _Setback(Exception):
    """An address failed, and may work later. The message completes a sentence that begins with the address."""


class _DeadEnd(_Setback):
    """An address will not give the file."""


class Transfer:
    def __init__(self, urls: Sequence[str], checksum: str, target: Path) -> None:
        self.urls = list(urls)  # those still worth trying
        self.checksum, self.target = checksum, target
        self.part = target.with_name(f"{target.name}.part")
        self.faults: dict[str, str] = {}  # the latest of each address
        self.found_slow: set[str] = set()
        self.answered = False  # whether any server has
        self.furthest = self.received  # the most bytes that the part has held after a round
        self.fruitless = 0  # rounds since `furthest` last grew

    @property
    def received(self) -> int:
        return self.part.stat().st_size if self.part.exists() else 0

    def run(self) -> None:
        say(f"Downloading {self.urls[0]}" + (f", from byte {self.received:,}" if self.received else ""))
        rounds = tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda done: not done),
            stop=lambda _: self._is_hopeless(),
            wait=lambda _: min(2**self.fruitless / 2, LONGEST_PAUSE_SECONDS),
        )
        try:
            rounds(self._try_each_address)
        except tenacity.RetryError:
            faults = "; ".join(f"{url} {fault}" for url, fault in self.faults.items())
            again = (
                f"Run it again to go on from byte {self.received:,}" if self.received else "Try again later"
            )
            raise AuditError(
                f"Cannot download {self.target.name}: {faults}.\n"
                f"{again}, or download it yourself and save it as {self.target}"
            ) from None
        self.part.replace(self.target)

    def _is_hopeless(self) -> bool:
        return not self.urls or self.fruitless >= (FRUITLESS_ROUNDS if self.answered else ROUNDS_OFFLINE)

    def _try_each_address(self) -> bool:
        for url in list(self.urls):
            try:
                self._complete_from(url)
                return True
            except _Setback as fault:
                self.faults[url] = str(fault)
                say(f"{url} {fault}.")
                if isinstance(fault, _DeadEnd):
                    self.urls.remove(url)
        self.fruitless = 0 if self.received > self.furthest else self.fruitless + 1
        self.furthest = max(self.furthest, self.received)
        return False

    def _complete_from(self, url: str) -> None:
        try:
            resumed = self._receive(url)
        except requests.RequestException as error:
            raise _Setback(_what_happened(error)) from error
        if matches(self.part, self.checksum):
            return
        self.part.unlink(missing_ok=True)
        if resumed:  # the earlier bytes may be the wrong ones
            self._complete_from(url)
        else:
            raise _DeadEnd("sent a file with the wrong checksum, which was discarded")

    def _receive(self, url: str) -> bool:
        """Add the rest of the file to the part, and say whether earlier bytes were kept."""
        start = self.received
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
        with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
            self.answered = True
            status = response.status_code
            if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE and start:
                return True  # there is no rest
            if not response.ok:
                kind = _Setback if status in _WORTH_REPEATING else _DeadEnd
                raise kind(f"answered {status} {response.reason}".strip())
            if response.headers.get("Content-Type", "").startswith("text/html"):
                raise _Setback("sent a web page, such as a network's login, in place of the file")
            if status != HTTPStatus.PARTIAL_CONTENT:
                start = 0  # this server ignores ranges
            self._store(response, url, start)
        return start > 0

    def _store(self, response: requests.Response, url: str, start: int) -> None:
        began, done, length = time.monotonic(), 0, _stated_length(response)
        total = start + length if length else 0
        with self.part.open("ab" if start else "wb") as file, track(self.target.name, total) as advance:
            advance(start)
            for chunk in response.iter_content(_CHUNK_BYTES):
                file.write(chunk)
                advance(len(chunk))
                done += len(chunk)
                self._leave_if_slow(url, time.monotonic() - began, done, length)

    def _leave_if_slow(self, url: str, seconds: float, done: int, length: int) -> None:
        if seconds < JUDGED_AFTER_SECONDS or url in self.found_slow or url == self.urls[-1]:
            return
        if (left := seconds * (length - done) / done) > TOO_LONG_SECONDS:
            self.found_slow.add(url)
            raise _Setback(f"would take {left / 60:.0f} more minutes")


def _stated_length(response: requests.Response) -> int:
    """0 if it is unknown. A proxy may send the header twice, which reads as `12, 12`."""
    stated = response.headers.get("Content-Length", "").partition(",")[0].strip()
    return int(stated) if stated.isdecimal() else 0


def _what_happened(error: requests.RequestException) -> str:
    if isinstance(error, requests.exceptions.SSLError):
        return "failed the check of its certificate"
    if isinstance(error, requests.exceptions.ProxyError):
        return "cannot be reached through the proxy"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "dropped the connection"
    if isinstance(error, requests.ConnectionError | requests.Timeout):
        return "cannot be reached, or stopped answering"
    return f"failed with {type(error).__name__}"
