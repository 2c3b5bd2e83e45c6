"""What every audit returns, and how it is stored."""

import base64
import hashlib
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mismatch_audit.data.decode import encode_png, resize
from mismatch_audit.runtime.errors import AuditError, reading
from mismatch_audit.runtime.version import __version__

if TYPE_CHECKING:
    import pandas as pd

    from mismatch_audit.runtime.devices import Compute

FORMAT = 1
RESULT_FILE = "result.json"
THUMBNAIL_SIDE = 64


@dataclass(frozen=True)
class Result:
    """`results`, `summary` and `provenance` hold plain JSON values, and suffice to draw the page."""

    command: str
    provenance: dict[str, Any]
    results: list[dict[str, Any]]
    summary: dict[str, Any] = field(default_factory=dict)
    # Too long for JSON, such as split indices: `-o` writes each entry as NAME.npz.
    arrays: Mapping[str, Mapping[str, np.ndarray]] = field(default_factory=dict, repr=False, compare=False)

    def __post_init__(self) -> None:
        for name in ("provenance", "results", "summary"):
            object.__setattr__(self, name, plain(getattr(self, name)))

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        parts = {"provenance": self.provenance, "results": self.results, "summary": self.summary}
        return {"format": FORMAT, "command": self.command, **plain(parts)}

    def to_frame(self) -> "pd.DataFrame":
        """One row a result, with nested keys joined by dots."""
        import pandas as pd

        return pd.json_normalize(plain(self.results))

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=1, allow_nan=False)


def read_result(file: Path) -> Result:
    with reading(file, "Give a folder that an earlier command wrote with -o"):
        stored = json.loads(file.read_text(encoding="utf-8"))
        if stored["format"] > FORMAT:
            raise AuditError(
                f"{file} has format {stored['format']}, from a later release. Upgrade mismatch-audit."
            )
        return Result(stored["command"], stored["provenance"], stored["results"], stored["summary"])


def plain(value: Any) -> Any:
    """A deep copy in JSON's types, with null for a number that is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def provenance(options: Mapping[str, Any], compute: "Compute | None" = None, **more: Any) -> dict[str, Any]:
    """`more` is for hashes, under `data` and `weights`."""
    libraries = {name: version(name) for name in ("torch", "torchvision", "timm", "numpy", "scipy", "pillow")}
    return {
        "versions": {"mismatch-audit": __version__, **libraries},
        "options": {name: _recorded(value) for name, value in options.items()},
        "device": compute and str(compute.device),
        "precision": compute and compute.precision,
        **more,
    }


def _recorded(option: Any) -> Any:
    """Arrays and other objects given in Python are recorded by their type."""
    if isinstance(option, list | tuple) and len(option) <= 100:
        return [_recorded(item) for item in option]
    simple = isinstance(option, str | int | float | Path | np.generic | None)
    return option if simple else f"<{type(option).__name__}>"


def data_hash(parts: Iterable[bytes | np.ndarray | None]) -> str:
    """One digest of pixel hashes, images, labels or groups."""
    digest = hashlib.sha256()
    for part in parts:
        if part is not None:
            digest.update(np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else part)
    return digest.hexdigest()


def thumbnail(image: np.ndarray) -> str:
    """A uint8 HWC image as base64 PNG, shrunk to fit THUMBNAIL_SIDE."""
    image = np.repeat(image, 3 // image.shape[2], axis=2)
    scale = min(1.0, THUMBNAIL_SIDE / max(image.shape[:2]))
    height, width = (max(1, round(side * scale)) for side in image.shape[:2])
    return base64.b64encode(encode_png(resize(image, height, width))).decode()
