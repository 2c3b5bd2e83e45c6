"""What `-o DIR` writes: result.json, tables, figures and the page. It replaces no file that we did not write."""

import os
import re
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from mismatch_audit.core.blocks import Figure, Gallery, Table
from mismatch_audit.core.result import FORMAT, Result, read_result
from mismatch_audit.render import figures, html, sheets, tables
from mismatch_audit.render.pages import blocks_of
from mismatch_audit.runtime.errors import AuditError, reading
from mismatch_audit.runtime.files import atomic
from mismatch_audit.runtime.ownership import PAGE_FILE, RESULT_FILE, OurFiles
from mismatch_audit.runtime.progress import say


def check_writable(folder: Path) -> None:
    """Called before the work, so that an hour's result does not end at a folder that cannot take it."""
    try:
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise AuditError(f"Cannot write to {folder}: {error.strerror}. Choose another -o.") from error
    for name in (RESULT_FILE, PAGE_FILE):
        if os.path.lexists(folder / name) and name not in OurFiles(folder):
            raise AuditError(
                f"{folder / name} is not ours, and would be replaced. Move it, or choose another -o."
            )


def save(result: Result[Any, Any], folder: Path) -> None:
    check_writable(folder)
    write_result(result, folder)


def write_result(result: Result[Any, Any], folder: Path) -> None:
    """As `save`, for a caller that ran `check_writable` before the work."""
    ours = OurFiles(folder)
    _credit_earlier_files(ours)
    # The record comes first, since a result.json without one is taken for a folder of release 0.1.0.
    ours.record({}, result.command)
    _write_file(folder / RESULT_FILE, (result.to_json() + "\n").encode())
    for name, arrays in result.arrays.items():
        with atomic(folder / _free_name(f"{name}.npz", ours)) as file:
            np.savez_compressed(file, allow_pickle=False, **{"format": np.array(FORMAT), **arrays})

    blocks = blocks_of(result)
    drawn = [(block, _formats_of(block)) for block in blocks if isinstance(block, Table | Figure | Gallery)]
    contents = {
        f"{block.name}.{format}": content
        for block, each in drawn
        if block.saved
        for format, content in each.items()
    }
    names = {name: _free_name(name, ours, content) for name, content in contents.items()}
    ours.record({names[name]: content for name, content in contents.items()}, result.command)
    for name, content in contents.items():
        _write_file(folder / names[name], content)
    ours.remove_others(result.command, kept=names.values())
    pictures = {
        block.name: each.get("svg") or each["png"] for block, each in drawn if isinstance(block, Figure)
    }
    csv_files = {name.removesuffix(".csv"): free for name, free in names.items() if name.endswith(".csv")}
    _write_file(folder / PAGE_FILE, html.page(result, blocks, pictures, csv_files).encode())


def _credit_earlier_files(ours: OurFiles) -> None:
    """Before 0.3.0 the record did not say which command wrote a file. The folder's result tells that of its own."""
    if ours.commands or not ours.hashes or RESULT_FILE not in ours:
        return
    with suppress(AuditError), reading(RESULT_FILE):
        earlier = read_result(ours.folder / RESULT_FILE)
        stems = {block.name for block in blocks_of(earlier) if isinstance(block, Table | Figure | Gallery)}
        ours.commands |= {name: earlier.command for name in ours.hashes if name.partition(".")[0] in stems}


def _formats_of(block: Table | Figure | Gallery) -> dict[str, bytes]:
    if isinstance(block, Figure):
        return figures.render(block) if block.saved else figures.render(block, ("png",))
    if not block.saved:
        return {}
    if isinstance(block, Gallery):
        return sheets.contact_sheet(block) if block.tiles else {}
    texts = {"csv": tables.to_csv(block)}
    if block.shown != 0:
        texts |= {"md": tables.to_markdown(block), "tex": tables.to_latex(block)}
    return {format: text.encode() for format, text in texts.items()}


def _free_name(wanted: str, ours: OurFiles, content: bytes | None = None) -> str:
    """`labels.csv`, or `labels.audit.csv` if the user has a file of that name."""
    # The name may include a model's name from a saved result, and must not lead out of the folder.
    wanted = re.sub(r"[^\w.-]", "_", wanted)
    stem, suffix = wanted.rsplit(".", 1)
    name = wanted
    for number in count(1):
        file = ours.folder / name
        if not os.path.lexists(file) or name in ours or (file.is_file() and _same(file, content)):
            break
        name = f"{stem}.audit{number if number > 1 else ''}.{suffix}"
    if name != wanted:
        say(f"{ours.folder / wanted} is not ours, so it stays. Ours is {name}.")
    return name


def _same(file: Path, content: bytes | None) -> bool:
    """Whether the file has this content already, as when another run is writing the same result."""
    return content is not None and file.stat().st_size == len(content) and file.read_bytes() == content


def _write_file(file: Path, content: bytes) -> None:
    with atomic(file) as temporary:
        temporary.write_bytes(content)
