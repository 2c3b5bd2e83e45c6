"""What the names of files, folders and arrays say about their contents."""

import os
import re
from pathlib import Path

_SPLIT_WORDS = {
    "train": {"train", "training"},
    "test": {"test", "testing", "t10k"},
    "val": {"val", "valid", "validation"},
}
_ROLE_WORDS = {
    "images": {"", "x", "images", "image", "img", "imgs", "data"},
    "labels": {"y", "labels", "label", "targets", "target", "fine_label", "fine_labels", "class"},
    "groups": {"groups", "group"},
    "label_names": {"label_names", "class_names", "classes"},
}
_LITTER = {"__macosx", "__pycache__", "@eadir", "$recycle.bin"}


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def split_of(name: str) -> str | None:
    """`train`, `test` or `val`, if the name holds the word for exactly one of them."""
    found = [split for split, spellings in _SPLIT_WORDS.items() if spellings & set(words(name))]
    return found[0] if len(found) == 1 else None


def without_split(name: str) -> str:
    return "_".join(word for word in words(name) if split_of(word) is None)


def role_of(name: str) -> str | None:
    """`x_train` and `train_images` are both `images`."""
    return next((role for role, spellings in _ROLE_WORDS.items() if without_split(name) in spellings), None)


def visible(folder: Path) -> list[os.DirEntry[str]]:
    """A folder's entries by name, without hidden files and what operating systems leave behind."""
    with os.scandir(folder) as entries:
        kept = [e for e in entries if not e.name.startswith(".") and e.name.casefold() not in _LITTER]
    return sorted(kept, key=lambda entry: entry.name)
