"""The data.yaml of a YOLO dataset with new splits."""

import io
import posixpath
from pathlib import Path

import yaml

from mismatch_audit.data.formats.yolo_files import (
    SPLIT_KEYS,
    Config,
    located_path,
    read_config,
)
from mismatch_audit.data.layout.homes import WHOLE
from mismatch_audit.data.layout.source import Source
from mismatch_audit.data.names import in_reading_order
from mismatch_audit.data.spreadsheet import read_text
from mismatch_audit.data.write.image_files import new_file
from mismatch_audit.data.write.moves import Moves


def rewrite(moves: Moves, folder: Path) -> None:
    """Each config, with paths relative to itself, so that training on the copy cannot read the source."""
    for path in moves.stock.claimed["yolo"]:
        file, source = moves.stock.file(path), moves.stock.source_of(path)
        config, document = read_config(file), yaml.compose(read_text(file, "utf-8-sig"), yaml.SafeLoader)
        assert config is not None
        assert document is not None
        entries = _new_entries(moves, config, source)
        kept = [
            (key, value)
            for key, value in document.value
            if key.value not in ("path", "download", *SPLIT_KEYS)
        ]
        document.value = [
            *yaml.SafeDumper(io.StringIO(), sort_keys=False).represent_data(entries).value,
            *kept,
        ]
        new_file(folder, path).write_text(
            yaml.serialize(document, Dumper=yaml.SafeDumper, allow_unicode=True), "utf-8"
        )


def _new_entries(moves: Moves, config: Config, source: Source) -> dict[str, str | list[str]]:
    """The source's entries for the splits that remain, and for each new split one modelled on train's."""
    old = {
        key: list(filter(None, (located_path(entry, config, source) for entry in entries)))
        for key, entries in config.entries.items()
    }
    written = set(moves.splits)
    paths = {
        key: own
        for key, own in old.items()
        if own and (SPLIT_KEYS[key] in written or own == old.get("val")) and WHOLE not in moves.homes
    }
    for split in written - {SPLIT_KEYS[key] for key in paths}:
        home = moves.homes[split]
        if (
            home.folders
            and WHOLE not in moves.homes
            and not any(path.endswith(".txt") for path in old.get("train", ()))
        ):
            paths[split] = [home.folders[0].rstrip("/")]
        elif split in SPLIT_KEYS:
            model = moves.old_home("train" if "train" in moves.stock.parts else moves.stock.splits[0])
            paths[split] = [
                home.path_for(model.template(path)) for path in (old.get("train") or ["images"])[:1]
            ]
    start = f"/{posixpath.dirname(source.relative(config.file))}"
    relative = {
        key: [posixpath.relpath(f"/{path}", start) for path in paths[key]] for key in in_reading_order(paths)
    }
    return {key: own[0] if len(own) == 1 else own for key, own in relative.items()}
