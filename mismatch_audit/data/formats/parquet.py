"""Hugging Face parquet with the images in a column. A parquet file of paths is a list, which `listed.py` reads."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mismatch_audit.data.formats import tables, tables_write
from mismatch_audit.data.formats.base import Evidence, Format, Found, Place, shards_a_split
from mismatch_audit.data.formats.outgoing import Outgoing, write_extra
from mismatch_audit.data.table.arrow_tables import holds_encoded_images
from mismatch_audit.data.table.dataset import Part
from mismatch_audit.runtime.errors import AuditError, reading

_BATCH_BYTES = 8 * 2**20


class ParquetFile(tables.TableFile):
    def __init__(self, path: Path) -> None:
        with reading(path), pq.ParquetFile(path) as table:
            self.path, self.schema, self.count = path, table.schema_arrow, table.metadata.num_rows

    def column(self, key: str) -> pa.ChunkedArray:
        with reading(self.path), pq.ParquetFile(self.path) as table:
            return table.read([key])[0]

    def paths(self, key: str) -> list[str | None]:
        return [cell and cell["path"] for cell in self.column(f"{key}.path").to_pylist()]

    def batches(
        self, columns: list[str] | None = None, wanted: np.ndarray | None = None
    ) -> Iterator[tuple[int, pa.RecordBatch]]:
        with reading(self.path), pq.ParquetFile(self.path, buffer_size=2**20, pre_buffer=False) as table:
            end = 0
            for index in range(table.num_row_groups):
                group = table.metadata.row_group(index)
                start, end = end, end + group.num_rows
                if wanted is not None and np.searchsorted(wanted, start) == np.searchsorted(wanted, end):
                    continue
                rows = int(np.clip(_BATCH_BYTES * group.num_rows // max(1, group.total_byte_size), 1, 1024))
                for batch in table.iter_batches(rows, [index], columns, use_threads=False):
                    yield start, batch
                    start += len(batch)


def detect(place: Place) -> list[Found]:
    def read(files: Sequence[Path]) -> Part:
        return tables.read([ParquetFile(file) for file in files], "parquet", place.options)

    found = shards_a_split(place, ".parquet", "parquet", read)
    # A damaged file is named if it turns out to be the dataset.
    with suppress(AuditError), reading(place.folder.path):
        if found and not holds_encoded_images(file := found[0].paths[0]):
            # It is a list of paths, or describes other files, as img2dataset's do.
            return [] if place.source.image_list(file) else [replace(found[0], evidence=Evidence.SUFFIX)]
    return found


def write(splits: Sequence[Outgoing], folder: Path) -> None:
    for split in splits:
        schema, rows = tables_write.rows_of(split, "parquet")
        with pq.ParquetWriter(folder / f"{split.file_name}-00000-of-00001.parquet", schema) as writer:
            for table in tables_write.in_order(schema, rows, len(split.rows), folder):
                writer.write_table(table)
    write_extra(splits, folder, [{} for _ in splits])


FORMAT = Format("parquet", detect, write)
