"""issues.csv: a row for each image of a finding, named so that a script can find it in the dataset as stored."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence

from mismatch_audit.core.blocks import Cell, Table
from mismatch_audit.core.finding import Finding
from mismatch_audit.core.keys import FileFault, PlacedImage
from mismatch_audit.core.shown import paths_below
from mismatch_audit.data.table.dataset import Dataset

Paths = dict[str, dict[str, str]]  # by split and index: an image's path below the dataset


def paths_of(dataset: Dataset, findings: Sequence[Finding]) -> Paths:
    """Nothing if the images are no files."""
    found: Paths = defaultdict(dict)
    if (files := paths_below(dataset)) is not None:
        rows = {split: dataset.rows_of(split) for split in dataset.split_names}
        images = (image for finding in findings for row in finding.rows for image in (row.image, row.other))
        for image in images:
            if image and image["split"] in rows and image["index"] is not None and "cause" not in image:
                found[image["split"]][str(image["index"])] = files[rows[image["split"]][image["index"]]]
    return found


def issues_table(findings: Sequence[Finding], paths: Paths, unreadable: Sequence[FileFault]) -> Table:
    # By split: for each unreadable image, how many readable ones precede it.
    readable_before: dict[str, list[int]] = defaultdict(list)
    for fault in unreadable:
        earlier = readable_before[fault["split"]]
        earlier.append((fault["index"] or 0) - len(earlier))

    def name(image: PlacedImage) -> Cell:
        """Its path, or else its row as stored, where the unreadable images count too."""
        split, index = image["split"], image["index"]
        if index is None or "cause" in image or not split:
            return image["path"] or index
        return paths.get(split, {}).get(str(index), index + bisect_right(readable_before[split], index))

    rows: list[list[Cell]] = [
        [
            name(row.image),
            row.image["split"],
            finding.check,
            row.other and name(row.other),
            row.detail,
        ]
        for finding in findings
        for row in finding.rows
    ]
    return Table("issues", "", ["file", "split", "check", "other", "detail"], rows, shown=0)
