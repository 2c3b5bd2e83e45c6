"""What a dataset's lists say about each image: its label or labels, its group, and any other column."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from mismatch_audit.data.images.decode import is_image_name
from mismatch_audit.data.layout.finder import OUTSIDE_NOTE, is_foreign
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.layout.list_labels import asked_keys, label_advice, label_columns, with_labels
from mismatch_audit.data.layout.lists import ImageList, ListedRows, is_main_list
from mismatch_audit.data.names import split_word, usual_name
from mismatch_audit.data.options import NONE, ReadOptions
from mismatch_audit.data.table.annotations import from_label_lists
from mismatch_audit.data.table.dataset import Part
from mismatch_audit.data.table.groups import GROUPS_FILE
from mismatch_audit.data.table.labels import are_placeholders
from mismatch_audit.data.table.targets import with_labels_as_targets
from mismatch_audit.runtime.errors import AuditError, listing
from mismatch_audit.runtime.words import counted

_GROUP_HEADINGS = ("group", "groups", "group_id")


def with_list_columns(stock: Inventory, parts: Mapping[str, Part], options: ReadOptions) -> dict[str, Part]:
    described = {split: _described(stock, split, part, options) for split, part in parts.items()}
    # As in Oxford's Pets, where only train has boxes: the lists' labels are what the splits share.
    if any(described[split].labels is not None and part.labels is None for split, part in parts.items()):
        for split in (split for split, part in parts.items() if part.annotations):
            listed = _described(stock, split, replace(parts[split], annotations=None), options)
            described[split] = described[split] if listed.labels is None else listed
    known = {key for found in stock.lists for key in found.sheet.keys}
    for flag, asked in (("--label-column", options.label_column), ("--file-column", options.file_column)):
        missing = stock.images and asked and asked != NONE and not asked_keys(asked, known) <= known
        if missing and len(stock.parts) > 1:
            raise AuditError(
                f"{flag} '{asked}' is not a column of a list of these images. There are: "
                f"{listing(sorted(known), 20) or 'none'}."
            )
    # If one split's images have several labels, another's that have one each are multi-label too.
    if any(part.annotations and not parts[split].annotations for split, part in described.items()):
        for split, part in described.items():
            if part.labels is not None and parts[split].labels is None:
                labels = part.labels.tolist()
                lists = ([label] if label else [] for label in labels)
                annotations = None if are_placeholders(set(labels)) else from_label_lists(lists)
                described[split] = replace(part, labels=None, annotations=annotations)
    return {split: _with_targets(part) for split, part in described.items()}


def _with_targets(part: Part) -> Part:
    has_several_labels = part.labels is None and "labels" in part.columns and part.annotations
    return with_labels_as_targets(part) if has_several_labels else part


def _described(stock: Inventory, split: str, part: Part, options: ReadOptions) -> Part:
    images = stock.numbers.get(split, range(0))
    lists = [
        found
        for found in stock.lists
        if _describes(found, part, images) and any(n in images for n in found.rows_of)
    ]
    # The list that gave the split comes first, then those with a name such as labels.csv.
    lists.sort(key=lambda found: (found.sheet.file not in part.files, not is_main_list(found.path)))
    for kin in _kin(lists):
        part = _with_columns(part, ListedRows(kin, images), split, options)
    return part


def _describes(found: ImageList, part: Part, images: range) -> bool:
    """groups.csv has a reader of its own. With no header or telling name, a list must name each file in full."""
    if found.sheet.file in part.files:
        return True
    listed_as = {split_word(file.stem) for file in (found.sheet.file, *part.files) if file.is_file()}
    if len(listed_as - {None}) > 1:
        return False  # test.csv says nothing of the images of train.csv, whatever their names
    in_full = is_image_name(found.cells[0]) and all(image in found.rows_of for image in images)
    return found.sheet.file.name != GROUPS_FILE and (
        found.sheet.has_header or is_main_list(found.path) or in_full
    )


def _kin(lists: Sequence[ImageList]) -> list[list[ImageList]]:
    """Lists with the same columns and different images, such as shards, are read as one."""
    kins: list[list[ImageList]] = []
    for found in lists:
        alike = (kin for kin in kins if kin[0].sheet.keys == found.sheet.keys)
        kin = next(
            (kin for kin in alike if all(each.rows_of.keys().isdisjoint(found.rows_of) for each in kin)), None
        )
        if kin is None:
            kins.append([found])
        else:
            kin.append(found)
    return kins


def _with_columns(part: Part, rows: ListedRows, split: str, options: ReadOptions) -> Part:
    sheet, found = rows.sheet, rows.first
    roles = {found.column: "path"} | {
        place: "groups" for place, key in reversed(list(enumerate(sheet.keys))) if key in _GROUP_HEADINGS
    }
    if found.split_column is not None:
        roles[found.split_column] = "split"
    notes = [note for each in rows.lists for note in _list_notes(each, rows.images, part)]
    free = [place for place in range(len(sheet.keys)) if place not in roles]
    unlabelled = part.labels is None and part.annotations is None
    if "labels" not in part.columns and (unlabelled or options.label_column is not None):
        if chosen := label_columns(rows, free, options.label_column):
            part = with_labels(part, rows, chosen, split)
            if len(chosen) == 1 and part.labels is not None:
                roles[chosen[0]] = "labels"
        if options.label_column is None:
            notes += label_advice(rows, free, chosen)

    columns, keys = dict(part.columns), dict(part.keys)
    for place, key in enumerate(sheet.keys):
        name = roles.get(place) or (f"{key}_" if key in ("images", "labels", "groups") else key)
        if name not in columns and (sheet.headings[place] or any(rows.column(place))):
            columns[name], keys[name] = partial(rows.column, place), sheet.headings[place] or key
    files = (each.sheet.file for each in rows.lists if each.sheet.file not in part.files)
    return replace(
        part, columns=columns, keys=keys, notes=(*part.notes, *notes), also_read=(*part.also_read, *files)
    )


def _list_notes(found: ImageList, images: range, part: Part) -> list[str]:
    notes, root = [], found.sheet.file.parents[found.path.count("/")]
    faulty = [row for row in range(len(found.cells)) if found.fault(row)]
    if faulty and is_main_list(found.path):
        notes.append(
            f"In {found.path}, {counted(len(faulty), 'row names', 'rows name')} no one image that was read, "
            f"such as '{found.cells[faulty[0]]}'."
        )
    first = found.cells[0]
    if is_foreign(first) and not (found.sheet.file.parent / first).resolve().is_relative_to(root.resolve()):
        notes.append(OUTSIDE_NOTE)
    if found.split_column is not None and part.homes:
        cells = found.sheet.text(found.split_column)
        own = {usual_name(cells[row]).casefold() for image in images for row in found.rows_of.get(image, ())}
        if len(own) > 1:
            heading = found.sheet.headings[found.split_column]
            notes.append(
                f"The folders were taken as the splits. For those in {found.path}, pass --split-by {heading}"
            )
    return notes
