"""The command lines that a report suggests next, carrying on the options that were used."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

from mismatch_audit.report.blocks import Text
from mismatch_audit.runtime import defaults

DATA_OPTIONS = ("data_dir", "groups", "skip_unreadable")
FEATURE_OPTIONS = ("extractor", "weights", "resolution", "size", "seed", "alpha")
_DEFAULTS = {"extractor": "inception", "seed": 0, "alpha": 0.01, "ssim": defaults.SSIM}


def suggest(command: str, name: str, options: Mapping[str, Any], carried: Sequence[str], *more: str) -> Text:
    if options.get("test"):
        data = [
            word
            for side in ("train", "test")
            if options.get(side)
            for word in (f"--{side}", str(options[side]))
        ]
    else:
        data = [name] if command == "remix" else ["--dataset", name]
    words = ["audit", command, *data]
    for option in carried:
        value = options.get(option)
        if value is not None and value is not False and value != _DEFAULTS.get(option):
            words += [f"--{option.replace('_', '-')}"] + ([] if value is True else [str(value)])
    return Text(shlex.join([*words, *more]), "command")


def suggest_remix(name: str, options: Mapping[str, Any], *more: str) -> Text:
    stem = (
        "dataset" if options.get("test") else re.sub(r"\.(zip|tar.*|tgz|npz|csv)$", "", PurePath(name).name)
    )
    # Beside a dataset given as "." and not inside it, which a remix refuses.
    return suggest("remix", name, options, DATA_OPTIONS, *more, "-o", f"{stem or '../dataset'}_remix")
