"""What every audit returns, and how it is stored."""

import base64
import hashlib
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from mismatch_audit.core.keys import Provenance
from mismatch_audit.core.options.shared import DEFAULT_SSIM, CopyOptions, IgnoreOption
from mismatch_audit.data.images.decode import encode_png, resize
from mismatch_audit.runtime.errors import check_format, reading
from mismatch_audit.runtime.options import Options
from mismatch_audit.runtime.version import __version__
from mismatch_audit.runtime.words import counted, extractor_name

if TYPE_CHECKING:
    import pandas as pd

    from mismatch_audit.runtime.devices import Compute

FORMAT = 1
THUMBNAIL_SIDE = 64
Entry = TypeVar("Entry")
Summary = TypeVar("Summary")
Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Result(Generic[Entry, Summary]):
    """`results`, `summary` and `provenance` hold plain JSON values, and suffice to draw the page."""

    command: str
    provenance: Provenance
    results: list[Entry]
    summary: Summary
    # Too long for JSON, such as split indices: `-o` writes each entry as NAME.npz.
    arrays: Mapping[str, Arrays] = field(default_factory=dict, repr=False, compare=False)

    def __post_init__(self) -> None:
        for name in ("provenance", "results", "summary"):
            object.__setattr__(self, name, plain(getattr(self, name)))

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        parts = {"provenance": self.provenance, "results": self.results, "summary": self.summary}
        return {"format": FORMAT, "command": self.command, **plain(parts)}

    def to_frame(self, table: str | None = None) -> "pd.DataFrame":
        """One row a result, with nested keys joined by dots; or a `table` such as pairs, classes or properties."""
        import pandas as pd

        from mismatch_audit.core.frames import frame_of

        results = plain(self.results)
        return pd.json_normalize(results) if table is None else frame_of(results, table)

    def save(self, folder: str | Path) -> None:
        """Write what `-o` does: the page, result.json, tables and figures."""
        # Pages are built on results, so they are looked up only now.
        import_module("mismatch_audit.render.files").save(self, Path(folder).expanduser())

    def _repr_html_(self) -> str:
        return import_module("mismatch_audit.render.html").conclusion(self)

    def __repr__(self) -> str:
        return f"<Result of audit {self.command}, with {counted(len(self.results), 'entry', 'entries')} in .results>"

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=1, allow_nan=False)


def read_result(file: Path) -> Result[Any, Any]:
    with reading(file, "Give a folder that an earlier command wrote with -o"):
        stored = json.loads(file.read_text(encoding="utf-8"))
        check_format(file, stored["format"], FORMAT)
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


def provenance(options: Options, compute: "Compute | None" = None, **resolved: Any) -> Provenance:
    """`resolved` are options as they were worked out, such as the models of a preset."""
    libraries = {name: version(name) for name in ("torch", "torchvision", "timm", "numpy", "scipy", "pillow")}
    given = {field.name: getattr(options, field.name) for field in fields(options)}
    if isinstance(options, CopyOptions):  # `ssim` is always a number, and one file of --not-copies no list
        given |= {"ssim": options.ssim or DEFAULT_SSIM, "aligned": options.ssim is None}
        if isinstance(options.not_copies, list) and len(options.not_copies) == 1:
            given["not_copies"] = options.not_copies[0]
    if callable(given.get("extractor")):
        given["extractor"] = extractor_name(given["extractor"])
    if isinstance(options, IgnoreOption):
        given["ignore"] = options.ignored
    return {
        "versions": {"mismatch-audit": __version__, **libraries},
        "options": {name: _recorded(value) for name, value in (given | resolved).items()},
        "device": str(compute.device) if compute else None,
        "precision": compute.precision if compute else None,
    }


def _recorded(option: Any) -> Any:
    """Arrays and other objects given in Python are recorded by their type."""
    if isinstance(option, list | tuple) and len(option) <= 100:
        return [_recorded(item) for item in option]
    simple = isinstance(option, str | int | float | Path | np.generic | None)
    return plain(option) if simple else f"<{type(option).__name__}>"


def data_hash(parts: Iterable[bytes | np.ndarray | None]) -> str:
    """One digest of pixel hashes, images, labels or groups."""
    digest = hashlib.sha256()
    for part in parts:
        if part is not None:
            digest.update(np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else part)
    return digest.hexdigest()


def thumbnail(image: np.ndarray, shape: tuple[int, int] | None = None) -> str:
    """A uint8 HWC image as base64 PNG, shrunk to fit THUMBNAIL_SIDE. `shape` is its true one, if it was squeezed."""
    if image.shape[2] == 1:
        image = np.repeat(image, 3, axis=2)
    sides = shape or image.shape[:2]
    scale = min(1.0, THUMBNAIL_SIDE / max(sides))
    height, width = (max(1, round(side * scale)) for side in sides)
    return base64.b64encode(encode_png(resize(image, height, width))).decode()
