"""The command lines that a report suggests next, carrying on the options that were used."""

import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import PurePath
from typing import Any

from mismatch_audit.core.blocks import Text
from mismatch_audit.core.options.checks import ReportOptions
from mismatch_audit.data.options import ReadOptions
from mismatch_audit.runtime.options import flag_name

READ_OPTIONS = (*(field.name for field in fields(ReadOptions)), "split_by")
DATA_OPTIONS = (*READ_OPTIONS, "compare")
FEATURE_OPTIONS = ("extractor", "weights", "resolution", "size", "seed", "alpha")
_DEFAULTS = {field.name: field.default for field in fields(ReportOptions)}


def suggest(command: str, name: str, options: Mapping[str, Any], carried: Sequence[str], *more: str) -> Text:
    """`audit COMMAND` on the dataset `name`, with the `carried` options that are not at their default, then `more`."""
    words = ["audit", command]
    if options.get("test"):
        carried = ("train", "test", *carried)
    else:
        words += [name] if command in ("remix", "split") else ["--dataset", name]
    for option in carried:
        value = options.get(option)
        if value is True:
            words.append(flag_name(option))
        elif value is not None and value != _DEFAULTS[option]:
            words += [flag_name(option), *map(str, value if isinstance(value, list) else [value])]
    return Text(" ".join(map(_quoted, [*words, *more])), "command")


def _quoted(word: str) -> str:
    if sys.platform != "win32":
        return shlex.quote(word)
    # cmd.exe knows only double quotes, before the last of which a backslash must be doubled.
    return word if re.fullmatch(r"[\w.:/\\=+-]+", word) else '"' + re.sub(r"(\\+)$", r"\1\1", word) + '"'


def suggest_repair(command: str, name: str, options: Mapping[str, Any], *more: str) -> Text:
    """`command` is `remix` or `split`. Its output is named after the dataset."""
    stem = re.sub(r"\.(zip|tar.*|tgz|npz|csv|yaml|h5)$", "", PurePath(name).name)
    if options.get("test"):
        stem = "dataset"
    elif not stem:  # the dataset was given as ".", and an output inside it would be refused
        stem = "../dataset"
    return suggest(command, name, options, (*READ_OPTIONS, "not_copies"), *more, "-o", f"{stem}_{command}")
