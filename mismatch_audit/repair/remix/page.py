"""What a remix changed, and what it cannot do."""

from collections.abc import Mapping
from typing import Any

from mismatch_audit.checks.commands.verdicts import verdict_lines
from mismatch_audit.checks.mismatch.check import as_entry, tested
from mismatch_audit.core.blocks import Block, Cell, Fold, Table, Text
from mismatch_audit.core.keys import NoSummary
from mismatch_audit.core.naming import what_was_read
from mismatch_audit.core.result import Result
from mismatch_audit.core.suggest import READ_OPTIONS, output_name, search_flags, suggest, suggest_check
from mismatch_audit.papers.fid import table
from mismatch_audit.repair.crossings import crossings_text, leaks_more
from mismatch_audit.repair.remix.keys import RemixEntry
from mismatch_audit.runtime.words import counted, short_name

_CLASSES_SHOWN = 20


def blocks(result: Result[RemixEntry, NoSummary]) -> list[Block]:
    [entry], options = result.results, result.provenance["options"]
    reference, query = entry.get("reference") or "train", entry.get("query") or "test"
    wrote = f"Wrote {entry['output']}. " if entry["output"] else ""
    found: list[Block] = [
        *what_was_read(entry, short_name(entry["dataset"])),
        Text(
            f"{wrote}{entry['test_from_train']:,} of the remix's {entry['n_test']:,} {query} images were in "
            f"{reference}, so never score on it a model that was trained on the original."
        ),
        *(Text(note, "warning") for note in _warnings(entry)),
        *_leaks_and_next_step(entry, options),
    ]
    counts = _counts(entry, reference, query)
    limit = Text(
        "A remix repairs a benchmark; it does not make a shift in deployment go away. "
        "Like any random split, it is flagged at the rate alpha.",
        "note",
    )
    if entry["before"] and entry["after"]:
        both = [entry["before"], entry["after"]]
        found += [
            verdict_lines(as_entry(entry["after"]), options),
            *table.main_table(both, result.provenance),
        ]
        return [*found, Fold(), limit, counts, *table.further(both), *tested(both)]
    # A table in which no count changes says nothing.
    changed = any(entry[key] != entry["source"][key] for key in ("train_counts", "test_counts", "n_test"))
    return [*found, counts, Fold(), limit] if changed else [*found, Fold(), limit, counts]


def _leaks_and_next_step(entry: RemixEntry, options: Mapping[str, Any]) -> list[Text]:
    found = []
    if "crossings" in entry:
        before, after = entry["crossings_before"], entry["crossings"]
        if leaks_more(before, after):
            output = output_name(entry["dataset"], options, "split")
            return [
                Text(f"The remix leaks more than its source: {crossings_text(before, after)}", "finding"),
                Text("This keeps copies and groups together:"),
                suggest(
                    "split", entry["dataset"], options, READ_OPTIONS, *search_flags(options), "-o", output
                ),
            ]
        if after["leaks"] or after["shared_groups"]:
            found.append(Text(crossings_text(before, after), "warning"))
        elif after["exact_only"]:
            found.append(Text("No exact copy lies on both sides. Near copies were not looked for."))
        else:
            found.append(Text("No copy was found on both sides."))
    if entry["output"] and not entry["before"]:
        found += [Text("Check it:"), suggest_check(entry["output"], options)]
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
