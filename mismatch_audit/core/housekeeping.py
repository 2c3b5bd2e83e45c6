"""The results of `datasets` and `cache`."""

from typing import TypedDict


class NamedEntry(TypedDict):
    dataset: str
    n_train: int
    n_test: int
    downloaded: bool
    about: str
    urls: list[str]


class CacheEntry(TypedDict):
    part: str
    about: str
    files: int
    bytes: int
    cleared: bool


class CacheSummary(TypedDict):
    folder: str
