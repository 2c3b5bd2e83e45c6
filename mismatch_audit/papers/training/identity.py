"""Which training a checkpoint belongs to, said in plain values that no refactoring changes."""

from __future__ import annotations

import ast
import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from torch import Tensor, nn

Settings = dict[str, Any]  # a name to a number, a string, None, or a list of those


@dataclass(frozen=True, kw_only=True)
class Identity:
    """If one of our networks comes to compute something else, give it a new name or setting."""

    data: str  # a digest of the images and labels
    model: str  # the name of one of our networks, or the `code_digest` of a user's
    model_options: Settings
    training_options: Settings
    seed: int
    device_or_precision: str

    def __str__(self) -> str:
        return json.dumps(asdict(self), sort_keys=True)

    def differences(self, stored: Mapping[str, Any]) -> list[str]:
        """The parts that differ, in words. A setting that the checkpoint does not know of is no difference."""

        def differs(ours: Any, theirs: Any) -> bool:
            if isinstance(ours, dict):
                return any(ours[name] != theirs[name] for name in ours.keys() & theirs.keys())
            return ours != theirs

        return [part.replace("_", " ") for part, ours in asdict(self).items() if differs(ours, stored[part])]


def settings_of(config: Any) -> Settings:
    """The fields of a dataclass, and of those inside it, in one flat dict."""

    def flat(fields: Mapping[str, Any]) -> Settings:
        found: Settings = {}
        for name, value in fields.items():
            found |= flat(value) if isinstance(value, dict) else {name: value}
        return found

    return json.loads(json.dumps(flat(asdict(config))))


def digest(*parts: object) -> str:
    """A hash of arrays, by their shape and content, and of anything else, by its repr."""
    sha = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            sha.update(f"{part.dtype}{part.shape}".encode())
            sha.update(np.ascontiguousarray(part).data)
        else:
            sha.update(repr(part).encode())
    return sha.hexdigest()[:24]


def code_digest(model: nn.Module) -> str:
    """Layers, initial weights and forward code: a user's edited factory must not meet its old result."""
    weights = [value.detach().cpu().double().numpy() for value in model.state_dict().values()]
    forwards = [
        (code.co_code, code.co_names, [c for c in code.co_consts if isinstance(c, int | float)])
        for kind in dict.fromkeys(type(module) for module in model.modules())
        if not kind.__module__.startswith("torch.") and (code := getattr(kind.forward, "__code__", None))
    ]
    return digest(model, *weights, forwards)


def from_format_1(state: Mapping[str, Any], model: nn.Module, name: str) -> dict[str, Any]:
    """The identity of a checkpoint of format 1, which held the reprs of its options and a hash of code.

    That hash cannot be checked once the code has changed. But the file is named after its model, so it is taken
    for `name` if its weights fit `model`.
    """
    old = state["identity"]
    recipe, _, points = old["training options"].removesuffix(" points").rpartition(", ")
    return {
        "data": old["data"],
        "model": name if _shapes(state["model"]) == _shapes(model.state_dict()) else old["model"],
        "model_options": _settings_in(old.get("model options", "")),
        "training_options": _settings_in(recipe) | {"points": int(points)},
        "seed": int(old["seed"]),
        "device_or_precision": old["device or precision"],
    }


def as_format_1(identity: Identity, model: nn.Module, config: object, recipe: object) -> dict[str, str]:
    """What format 1 named its files in the cache by. If the code has changed, they are only not found."""
    return {
        "data": identity.data,
        **({} if config is None else {"model options": repr(config)}),
        "model": code_digest(model),
        "training options": f"{recipe}, {identity.training_options['points']} points",
        "seed": str(identity.seed),
        "device or precision": identity.device_or_precision,
    }


def _shapes(weights: Mapping[str, Tensor]) -> dict[str, tuple[int, ...]]:
    return {name: tuple(values.shape) for name, values in weights.items()}


def _settings_in(text: str) -> Settings:
    """From a repr such as `Recipe(lr=0.1, milestones=(0.5, 0.75), augmentation=Augmentation(crop=4))`."""
    pairs = re.findall(r"(\w+)=(\([^()]*\)|[^,()]+)(?=[,)])", text)
    return json.loads(json.dumps({name: ast.literal_eval(value) for name, value in pairs}))
