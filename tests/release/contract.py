"""The public surface of whichever mismatch_audit is imported, as plain data."""

import hashlib
import inspect
import warnings

import typer.main

import mismatch_audit
from mismatch_audit.cli.app import app


def flags():
    """By command and spelling: what a flag takes, and its default."""
    return {
        name: {
            spelling: {
                "default": parameter.default,
                "repeats": parameter.multiple,
                "takes_a_value": not getattr(parameter, "is_flag", False),
                "required": parameter.required,
            }
            for parameter in command.params
            for spelling in (*parameter.opts, *parameter.secondary_opts)
        }
        for name, command in typer.main.get_command(app).commands.items()
    }


def signatures():
    """By function: the names that can be given by position, in order, and every parameter's default."""
    found = {}
    for name in mismatch_audit.__all__:
        if inspect.isfunction(function := getattr(mismatch_audit, name)):
            parameters = inspect.signature(function).parameters.values()
            found[name] = {
                "positional": [p.name for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD],
                "defaults": {p.name: repr(p.default) for p in parameters},
            }
    return found


def torch_items(source):
    """By split: what `torch_dataset` gives, with a digest of its tensors."""
    found = {}
    for split in mismatch_audit.load_dataset(source).split_sizes:
        with warnings.catch_warnings(action="ignore"):  # that it leaves out boxes
            items = mismatch_audit.torch_dataset(source, split)
        tensors = b"".join(items[place][0].numpy().tobytes() for place in range(len(items)))
        found[split] = {
            "classes": items.classes,
            "targets": items.targets,
            "tensors": hashlib.sha256(tensors).hexdigest(),
        }
    return found
