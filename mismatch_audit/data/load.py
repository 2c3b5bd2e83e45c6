"""A name, a path or Python objects in, a checked Dataset out. No image is decoded."""

import difflib
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mismatch_audit.data.find import read_path
from mismatch_audit.data.formats.memory import read_object
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.named import NAMED, named_files
from mismatch_audit.data.names import UNSPLIT, main_pair, name_splits, role_of, split_word
from mismatch_audit.data.older_lists import files_unread_then, images_then, stored_rows_then
from mismatch_audit.data.options import LAYOUT_OPTIONS, SplitOptions
from mismatch_audit.data.side_files import inventory_of
from mismatch_audit.data.table.assemble import assemble, choose_pair, role_notes, split_by_column
from mismatch_audit.data.table.assign import draw_remix
from mismatch_audit.data.table.comparison import main_comparison
from mismatch_audit.data.table.dataset import Dataset, Origin, Part, PassedOver
from mismatch_audit.data.table.groups import GROUPS_FILE, find_groups, with_groups_file
from mismatch_audit.data.tree import matches
from mismatch_audit.data.write.assignment_list import list_manifest, with_listed_splits
from mismatch_audit.data.write.checksums import alterations
from mismatch_audit.runtime.errors import AuditError, first_line


def read_dataset(source: Any, options: SplitOptions) -> Dataset:
    apart = options.train is not None or options.test is not None
    if source is not None and apart:
        raise AuditError("Give a dataset (--dataset), or its splits (--train and --test), but not both.")
    if source is None and options.test is None:
        raise AuditError("Give a dataset (--dataset NAME or PATH), or its splits (--train PATH --test PATH).")
    if isinstance(source, Dataset):
        for name in ("groups", *LAYOUT_OPTIONS):
            if name != "encoding" and getattr(options, name) is not None:
                raise AuditError(f"This dataset is already loaded. Pass `{name}` to load_dataset.")
        dataset = source
    elif _is_path(source):
        dataset = _with_alterations(_stored(source, options), opened=Path(source).expanduser())
    else:
        dataset = _with_alterations(_given_apart(source, options), opened=None)
    stock = dataset.origin.inventory
    for glob in options.globs():
        if stock and not any(matches(path, [glob]) for path in stock.excluded):
            dataset = dataset.with_note(f"--exclude '{glob}' matches no file.")
    if options.split_by is not None and not (dataset.listed and options.split_by in ("split", "fold")):
        dataset = split_by_column(dataset, options.split_by)
    if options.compare is not None:
        dataset = choose_pair(dataset, options.compare)
    return replace(dataset, notes=tuple(dict.fromkeys([*role_notes(dataset), *dataset.notes])))


def _with_alterations(dataset: Dataset, opened: Path | None) -> Dataset:
    warnings = alterations(dataset.origin, opened)
    if not warnings:
        return dataset
    origin = replace(dataset.origin, alterations=warnings)
    return replace(dataset, origin=origin, notes=(*warnings, *dataset.notes))


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _named(source: Any) -> str | None:
    return source.lower() if isinstance(source, str) and source.lower() in NAMED else None


def _stored(source: Any, options: SplitOptions) -> Dataset:
    if not _named(source) and (stored := list_manifest(path := Path(source).expanduser())):
        return _listed(source, path, stored, options)
    dataset = assemble(str(source), _origin(source, options), options)
    if (name := _named(source)) and NAMED[name].remix_of:
        return draw_remix(main_comparison(dataset)).applied(dataset)
    return dataset


def _listed(source: Any, path: Path, stored: Mapping[str, Any], options: SplitOptions) -> Dataset:
    """The dataset that one of our lists was made from, in the splits of that list."""
    if not stored["source_path"] and "test" not in stored["read_options"]:
        raise AuditError(
            f"{source} was made from objects in memory, so it does not say where its images are."
        )
    reading = replace(options, split_by=None, compare=None, groups=None, **stored["read_options"])
    whole = read_dataset(stored["source_path"], reading)
    if unread := files_unread_then(whole, stored):
        whole = read_dataset(stored["source_path"], replace(reading, exclude=[*reading.globs(), *unread]))
    if stored["source_path"] and (images := images_then(whole, path if path.is_dir() else path.parent)):
        whole = assemble(whole.name, read_path(Path(stored["source_path"]), reading, images), reading)
    stock, then = whole.origin.inventory, stored_rows_then(whole, stored["before"]["split_sizes"])
    if then is None or (stock and stock.images):  # image files are listed by their paths
        listed = with_listed_splits(whole, path, stored)
    else:
        listed = with_listed_splits(
            replace(whole, stored_rows=np.argsort(then)[whole.stored_rows]), path, stored
        )
        listed = replace(listed, stored_rows=then[listed.stored_rows])
    if options.groups is None:
        return listed
    grouping = find_groups(listed.origin.parts, options)[0]
    return replace(
        listed, grouping=grouping and replace(grouping, numbers=grouping.numbers[listed.stored_rows])
    )


def _origin(source: Any, options: SplitOptions) -> Origin:
    if name := _named(source):
        data_dir = None if options.data_dir is None else Path(options.data_dir).expanduser()
        return Origin(NAMED[name].read(named_files(name, data_dir)), "a named dataset")
    path = Path(source).expanduser()
    if not str(source) or not path.exists():
        close = difflib.get_close_matches(str(source).lower(), NAMED, 1)
        hint = f"Did you mean {close[0]}?" if close else f"The names are: {', '.join(NAMED)}."
        raise AuditError(f"'{source}' is neither a named dataset nor a path that exists.\n{hint}")
    return read_path(path, options)


def _given_apart(source: Any, options: SplitOptions) -> Dataset:
    given = _splits_given(source, options)
    origins = {}
    passed_over: list[PassedOver] = []
    for split, each in given.items():
        try:
            origins[split] = _one_split(each, split, options)
        except AuditError as error:
            if not any(map(split_word, given)) or split_word(split):
                raise
            # Beside train and test, a dict may hold anything, such as the names of the classes.
            passed_over.append({"path": split, "count": 1, "reason": first_line(error)})
    origin = Origin(
        parts={split: origin.parts[split] for split, origin in origins.items()},
        layout=" and ".join(dict.fromkeys(origin.layout for origin in origins.values())),
        paths=tuple(path for origin in origins.values() for path in origin.paths),
        passed_over=(*passed_over, *(entry for origin in origins.values() for entry in origin.passed_over)),
    )
    origin = replace(origin, inventory=(stock := _joint_inventory(origin, origins)))
    if stock and "" in stock.sources:  # of one folder, where neither split's files are the other's leftovers
        origin = replace(origin, passed_over=(*passed_over, *stock.passed_over()))
    name = " | ".join(str(given[split]) for split in origins if _is_path(given[split]))
    return assemble(name or "dataset", origin, options)


def _joint_inventory(joint: Origin, origins: Mapping[str, Origin]) -> Inventory | None:
    """Splits from different folders are written each into a folder of its name."""
    sources = {
        f"{split}/": origin.inventory.sources[""] for split, origin in origins.items() if origin.inventory
    }
    if len({source.folder.path for source in sources.values()}) == 1 and len(sources) == len(origins):
        sources = {"": next(iter(sources.values()))}
    elif not sources:
        return None
    stock = inventory_of(joint.parts, sources)
    stock.annotated_as = next(
        filter(None, (each.inventory.annotated_as for each in origins.values() if each.inventory)), None
    )
    return stock


def _splits_given(source: Any, options: SplitOptions) -> dict[str, Any]:
    if source is None:
        sides = {"train": options.train, "test": options.test}
        return {side: each for side, each in sides.items() if each is not None}
    if isinstance(source, Mapping):
        keys = {str(key): key for key in source}
        if any(map(split_word, keys)) or "images" not in map(role_of, keys):
            given = {split: source[keys[name]] for name, split in name_splits(keys).items()}
            if not given:
                raise AuditError("A dataset given as a dict needs a split, or the key 'images'.")
            return given
    if isinstance(source, tuple | list) and len(source) == 2:
        return {"train": source[0], "test": source[1]}
    return {UNSPLIT: source}


def _one_split(given: Any, split: str, options: SplitOptions) -> Origin:
    """A lone split, or this side of a whole dataset."""
    if not _is_path(given):
        return Origin({split: read_object(given)})
    if (name := _named(given)) and NAMED[name].remix_of:
        dataset = _stored(name, replace(options, groups=None))
        view = dataset.train if split == "train" else dataset.test
        return Origin(
            {split: Part(view.images, "memory", (), view.labels, dataset.class_names)}, "a named dataset"
        )
    origin = _origin(given, options)
    if len(origin.parts) == 1 and not name:
        [part] = origin.parts.values()
        if part.homes:
            part = with_groups_file(part, part.files[0].parent / GROUPS_FILE, options.encoding)
        return replace(origin, parts={split: part})
    train, test = main_pair(list(origin.parts))
    chosen = {"train": train, "test": test}.get(split, split)
    if chosen is None or chosen not in origin.parts:
        raise AuditError(f"{given} has no {split} split.")
    return replace(origin, parts={split: origin.parts[chosen]})
