"""What `-o DIR` writes: result.json, tables, figures and one self-contained page."""

import base64
import re
import tempfile
from pathlib import Path

import jinja2
import numpy as np

from mismatch_audit.audits.result import FORMAT, RESULT_FILE, Result
from mismatch_audit.report import figures, tables
from mismatch_audit.report.blocks import Figure, Gallery, Table, blocks_of, cell_text, printable
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.files import atomic


def check_writable(folder: Path) -> None:
    """Called before the work, so that an hour's result does not end at a folder that cannot be made."""
    try:
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise AuditError(f"Cannot write to {folder}: {error.strerror}. Choose another -o.") from error


def write_result(result: Result, folder: Path) -> None:
    _save(folder, RESULT_FILE, result.to_json() + "\n")
    for name, arrays in result.arrays.items():
        with atomic(folder / f"{name}.npz") as file:
            np.savez_compressed(file, allow_pickle=False, **{"format": np.array(FORMAT), **arrays})
    write_page(result, folder)


def write_page(result: Result, folder: Path) -> None:
    blocks = blocks_of(result)
    pictures = {}
    for block in blocks:
        if isinstance(block, Table):
            _save(folder, f"{block.name}.csv", tables.to_csv(block))
            if block.shown != 0:
                _save(folder, f"{block.name}.md", tables.to_markdown(block))
                _save(folder, f"{block.name}.tex", tables.to_latex(block))
        elif isinstance(block, Figure):
            files = figures.render(block)
            pictures[block.name] = base64.b64encode(files["png"]).decode()
            for format, content in files.items():
                _save(folder, f"{block.name}.{format}", content)
        elif isinstance(block, Gallery) and block.tiles:
            _save(folder, f"{block.name}.png", figures.contact_sheet(block))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mismatch_audit.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters |= {"cell": cell_text, "kind": lambda block: type(block).__name__}
    page = environment.get_template("page.html").render(result=result, blocks=blocks, pictures=pictures)
    _save(folder, "report.html", page)


def _save(folder: Path, name: str, content: str | bytes) -> None:
    """A name can hold a model's, from a saved result, and so may not lead out of the folder."""
    with atomic(folder / re.sub(r"[^\w.-]", "_", name)) as file:
        file.write_bytes(content.encode() if isinstance(content, str) else content)
