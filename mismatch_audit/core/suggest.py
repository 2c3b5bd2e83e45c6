"""The command lines that a report suggests next, carrying on the options that were used."""

import json
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import fields
from itertools import count
from pathlib import Path, PurePath
from typing import Any

from mismatch_audit.core.blocks import Text
from mismatch_audit.core.options.checks import ReportOptions
from mismatch_audit.data.options import ReadOptions
from mismatch_audit.runtime.options import flag_name

READ_OPTIONS = (*(field.name for field in fields(ReadOptions)), "split_by")
DATA_OPTIONS = (*READ_OPTIONS, "compare")
FEATURE_OPTIONS = ("extractor", "weights", "resolution", "size", "seed", "alpha")
_OF_THE_SOURCE = ("data_dir", "groups", "skip_unreadable", "layout", "exclude")
_DEFAULTS = {field.name: field.default for field in fields(ReportOptions)}


def suggest(command: str, name: str, options: Mapping[str, Any], carried: Sequence[str], *more: str) -> Text:
    """`audit COMMAND` on the dataset `name`, with the `carried` options that are not at their default, then `more`."""
    words = ["audit", command]
    if options.get("test"):
        carried = ("train", "test", *carried)
    else:
        words += ["--dataset", name] if name.startswith("-") else [name]
    if str(options.get("extractor")).startswith("<"):  # a function, which no flag can name
        carried = [option for option in carried if option not in ("extractor", "resolution")]
    for option in carried:
        value, flag = options.get(option), flag_name(option)
        if value is True:
            words.append(flag)
        elif option == "compare" and value:
            words += [flag, *value]
        elif value is not None and value != _DEFAULTS[option]:
            words += [
                word for each in (value if isinstance(value, list) else [value]) for word in (flag, str(each))
            ]
    return Text(" ".join(map(_quoted, [*words, *more])), "command")


def search_flags(options: Mapping[str, Any]) -> list[str]:
    """The flags by which another command finds the same leaks."""
    flags = [] if options.get("aligned", "ssim" not in options) else ["--ssim", f"{options['ssim']:g}"]
    files = options.get("not_copies") or []
    flags += [
        word for file in ([files] if isinstance(files, str) else files) for word in ("--not-copies", file)
    ]
    ignored = [check for check in ("overlaps", "groups") if check in options.get("ignore", [])]
    return [*flags, *(word for check in ignored for word in ("--ignore", check))]


def _quoted(word: str) -> str:
    if sys.platform != "win32":
        return shlex.quote(word)
    # cmd.exe knows only double quotes, before the last of which a backslash must be doubled.
    return word if re.fullmatch(r"[\w.:/\\=+-]+", word) else '"' + re.sub(r"(\\+)$", r"\1\1", word) + '"'


def output_name(name: str, options: Mapping[str, Any], ending: str) -> str:
    """A new folder for a repair of the dataset `name`, such as `photos_split`."""
    stem = re.sub(r"\.(zip|tar.*|tgz|npz|csv|yaml|h5)$", "", PurePath(name).name)
    if options.get("test"):
        stem = "dataset"
    elif stem in ("", ".."):  # the working folder lies in the dataset, and an output there would be refused
        stem = f"{name}/../dataset".removeprefix("./")
    names = (f"{stem}_{ending}{number if number > 1 else ''}" for number in count(1))
    return next(name for name in names if not Path(name).exists())


def suggest_check(output: str, options: Mapping[str, Any]) -> Text:
    """`audit check` on a dataset that was written."""
    as_written = [name for name in READ_OPTIONS if name not in _OF_THE_SOURCE]
    return suggest(
        "check", output, {**options, "test": None}, [*as_written, *FEATURE_OPTIONS], *search_flags(options)
    )


def can_be_typed(options: Mapping[str, Any]) -> bool:
    """Whether a command line can name the data. A result records an object given in Python as `<its type>`."""
    given = json.dumps([options.get(name) for name in ("dataset", "train", "test", "against")])
    return not re.search(r'"<\w+>"', given)
