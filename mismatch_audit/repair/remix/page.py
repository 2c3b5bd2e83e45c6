"""What a remix changed, and what it cannot do."""

from mismatch_audit.checks.mismatch import words as verdict
from mismatch_audit.core.blocks import Block, Cell, Table, Text
from mismatch_audit.core.keys import NoSummary
from mismatch_audit.core.naming import what_was_read
from mismatch_audit.core.result import Result
from mismatch_audit.core.suggest import FEATURE_OPTIONS, suggest, suggest_repair
from mismatch_audit.papers.fid import page as fid
from mismatch_audit.repair.advice import crossings_text, leaks_more
from mismatch_audit.repair.remix.keys import RemixEntry
from mismatch_audit.runtime.words import counted, short_name

_CLASSES_SHOWN = 20


def blocks(result: Result[RemixEntry, NoSummary]) -> list[Block]:
    [entry], options = result.results, result.provenance["options"]
    reference, query = entry.get("reference") or "train", entry.get("query") or "test"
    found: list[Block] = [
        _counts(entry, reference, query),
        *what_was_read(entry, short_name(entry["dataset"])),
        *(Text(note, "warning") for note in _warnings(entry)),
    ]
    if entry["before"] and entry["after"]:
        both = [entry["before"], entry["after"]]
        found += fid.evidence(both, result.provenance)
        found += [caution for each in both for caution in verdict.cautions([each])]
        found += [fid.sentence(each, options) for each in both]
    found += [
        Text(
            f"The remix is in {entry['output']}, as {entry['stored_as']}. {entry['test_from_train']:,} of its "
            f"{entry['n_test']:,} {query} images were in {reference}, so never score on it a model "
            "trained on the original."
        ),
        Text(
            "A remix repairs a benchmark; it does not make a shift in deployment go away. "
            "Like any random split, it is flagged at the rate alpha.",
            "note",
        ),
    ]
    if "crossings" in entry:
        before, after = entry["crossings_before"], entry["crossings"]
        worse = leaks_more(before, after)
        found.append(Text(crossings_text(before, after), "finding" if worse else "note"))
        if worse:
            own = options if options["groups"] else options | {"groups": "auto"}
            advice = Text("The remix leaks more than its source. This keeps copies and groups together:")
            return [*found, advice, suggest_repair("split", entry["dataset"], own)]
    if not entry["before"]:
        check = suggest("fid", str(entry["output"]), options | {"test": None}, ("split_by", *FEATURE_OPTIONS))
        found += [Text("Check it:"), check]
    return found


def _counts(entry: RemixEntry, reference: str, query: str) -> Table:
    before, after = entry["source"], entry
    rows: list[list[Cell]] = [["all", before["n_train"], after["n_train"], before["n_test"], after["n_test"]]]
    columns = (before["train_counts"], after["train_counts"], before["test_counts"], after["test_counts"])
    rows += [[name, *(counts[k] for counts in columns if counts)] for k, name in enumerate(entry["classes"])]
    header = ["class", f"{reference} before", f"{reference} after", f"{query} before", f"{query} after"]
    return Table("counts", f"Remix of {short_name(entry['dataset'])}", header, rows, _CLASSES_SHOWN + 1)


def _warnings(entry: RemixEntry) -> list[str]:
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
    if entry["exact_leaks"] and "crossings" not in entry:
        notes.append(
            f"{counted(entry['exact_leaks'], 'test image is an exact copy', 'test images are exact copies')} "
            f"of a train image (before: {entry['exact_leaks_before']:,}). --keep-duplicates-together prevents that."
        )
    return notes
