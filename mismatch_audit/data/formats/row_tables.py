"""A CSV with a row for each image of an array, such as PatchCamelyon's train_meta.csv, as columns of its split."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from mismatch_audit.data.formats.arrays import without_role
from mismatch_audit.data.formats.outgoing import Outgoing
from mismatch_audit.data.spreadsheet import read_spreadsheet, read_text, write_csv
from mismatch_audit.data.table.dataset import Part


def with_row_table(part: Part, name: str, tables: Sequence[Path], encoding: str) -> Part:
    """`name` is what the names of the split's files share."""
    file = next((file for file in tables if without_role(file.stem) == f"{name}_meta"), None)
    if file is None:
        return part
    sheet = read_spreadsheet(file, [], encoding=encoding)
    if len(sheet.lines) != len(part.images):
        return part.with_notes(
            f"{file.name} has {len(sheet.lines):,} rows for {len(part.images):,} images, so it was not read."
        )
    names = {key: f"{key}_" if key in (*part.columns, "labels", "groups") else key for key in sheet.columns}
    columns = {name: partial(np.array, sheet.columns[key]) for key, name in names.items()}
    keys = {name: sheet.headings[key] for key, name in names.items()}
    return replace(
        part,
        columns={**part.columns, **columns},
        keys={**part.keys, **keys},
        also_read=(*part.also_read, file),
    )


def write_row_tables(splits: Sequence[Outgoing], folder: Path) -> None:
    """After the arrays. A first column with no heading counted the rows, and does so again."""
    for split in splits:
        part = split.original
        for source in (file for file in part.also_read if file.suffix.lower() == ".csv"):
            columns = {
                part.keys[name]: split.column(name).tolist()
                for name in part.columns
                if name not in part.style
            }
            if read_text(source, "latin-1").startswith(","):
                columns = {"": list(range(len(split.rows))), **columns}
            kept_names = not split.is_new and (folder / part.files[0].name).exists()
            write_csv(folder / (source.name if kept_names else f"{split.file_name}_meta.csv"), columns)
