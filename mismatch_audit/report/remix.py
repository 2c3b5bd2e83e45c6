"""What a remix changed, and what it cannot do."""

from mismatch_audit.audits.result import Result
from mismatch_audit.report import fid, verdict
from mismatch_audit.report.blocks import Block, Cell, Table, Text, counted
from mismatch_audit.report.commands import FEATURE_OPTIONS, suggest
from mismatch_audit.report.verdict import Entry

_CLASSES_SHOWN = 20


def blocks(result: Result) -> list[Block]:
    [entry], options = result.results, result.provenance["options"]
    found: list[Block] = [_counts(entry), *(Text(note, "warning") for note in _warnings(entry))]
    if entry["before"]:
        both = [entry["before"], entry["after"]]
        found += fid.evidence(both, result.provenance)
        found += [caution for each in both for caution in verdict.cautions(each)]
        found += [verdict.sentence(each, options) for each in both]
    found += [
        Text(
            f"The remix is in {entry['output']}, as {entry['stored_as']}. {entry['test_from_train']:,} of its "
            f"{entry['n_test']:,} test images were in train, so never score on it a model trained on the original."
        ),
        Text(
            "A remix repairs a benchmark; it does not make a shift in deployment go away. "
            "Like any random split, it is flagged at the rate alpha.",
            "note",
        ),
    ]
    if not entry["before"]:
        found += [
            Text("Check it:"),
            suggest("fid", entry["output"], options | {"test": None}, FEATURE_OPTIONS),
        ]
    return found


def _counts(entry: Entry) -> Table:
    records = [(record, side) for side in ("train", "test") for record in (entry["source"], entry)]
    rows: list[list[Cell]] = [["all", *(record[f"n_{side}"] for record, side in records)]]
    for index, name in enumerate(entry["classes"]):
        rows.append([name, *(record[f"{side}_counts"][index] for record, side in records)])
    header = ["class", "train before", "train after", "test before", "test after"]
    return Table("counts", f"Remix of {entry['dataset']}", header, rows, _CLASSES_SHOWN + 1)


def _warnings(entry: Entry) -> list[str]:
    notes = list(entry["notes"])
    if entry["count_difference"]:
        cause = (
            "The indices were perhaps made for another row order" if entry["indices"] else "Groups stay whole"
        )
        notes.append(
            f"{cause}: the test split's class counts are off by {counted(entry['count_difference'], 'image')} in all."
        )
    if entry["shared_groups"]:
        notes.append(f"These indices put {counted(entry['shared_groups'], 'group')} on both sides.")
    if entry["exact_leaks"]:
        notes.append(
            f"{counted(entry['exact_leaks'], 'test image is an exact copy', 'test images are exact copies')} "
            f"of a train image (before: {entry['exact_leaks_before']:,}). --keep-duplicates-together prevents that."
        )
    return notes
