"""`audit leaks`: the checks `copies`, `overlaps` and `groups`, and a dataset without what they find."""

from typing import Any

from mismatch_audit.checks.copies import evidence as copies_evidence
from mismatch_audit.checks.copies.entry import run as copies_entry
from mismatch_audit.checks.copies.keys import Cleaned, LeaksEntry
from mismatch_audit.checks.copies.words import searches_of
from mismatch_audit.checks.groups.entry import run as groups_entry
from mismatch_audit.checks.groups.entry import suggestion_keys
from mismatch_audit.checks.judgement import Judgement, evidence_of, judge
from mismatch_audit.checks.overlaps.entry import run as overlaps_entry
from mismatch_audit.copies.search import searched_rows
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.blocks import Block, Cell, Fold, Table, Text, section
from mismatch_audit.core.check import Given
from mismatch_audit.core.keys import NoSummary, Provenance
from mismatch_audit.core.naming import modes_note, opening_lines, split_names
from mismatch_audit.core.opening import checks_to_run, files_named_by, open_audit
from mismatch_audit.core.options.checks import LeaksOptions
from mismatch_audit.core.result import Result, data_hash, provenance
from mismatch_audit.data.write.staging import plan_destination
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.repair.clean import write_clean
from mismatch_audit.runtime.devices import resolve_compute
from mismatch_audit.runtime.options import takes
from mismatch_audit.runtime.words import counted, joined, spoken

_LOSSES_SHOWN = 10


@takes(LeaksOptions)
def audit_leaks(options: LeaksOptions) -> Result[LeaksEntry, NoSummary]:
    """Which images, parts of images or groups lie in two splits? The options are the flags of `audit leaks`."""
    compute = resolve_compute(options.device, "fp32")
    source = FeatureSource(options, options) if options.extractor else None
    audit = open_audit(
        options.dataset, options, source, checks_to_run(options, ["overlaps", "groups"], always=["copies"])
    )
    destination = None
    if options.write_clean is not None:
        read = [path for other in audit.against.values() for path in other.dataset.origin.paths]
        read += files_named_by(options)
        destination = plan_destination(
            audit.dataset, options.write_clean, options.format, options.force, read
        )

    entry = leaks_entry(audit)
    if destination is not None:
        entry["clean"] = write_clean(audit, destination, options)
    hashes = {
        name: data_hash(each.measurements.hashes(searched_rows(each.dataset)))
        for name, each in {**audit.against, audit.dataset.name: audit}.items()
    }
    made: Provenance = {**provenance(options, compute), "data": hashes}
    entry["findings"] = _judgement(entry, made["options"]).finding_keys()
    return Result("leaks", made, [entry], {})


def leaks_entry(audit: Audit) -> LeaksEntry:
    entry = copies_entry(audit)
    entry.update(suggestion_keys(audit))
    entry["in_shared_groups"] = groups_entry(audit)["images"]
    if "overlaps" in audit.checks:
        found = overlaps_entry(audit)
        by_splits = {(each["reference"], each["query"]): each["overlaps"] for each in found["between"]}
        for pair in searches_of(entry):
            pair["overlaps"] = by_splits.get(split_names(pair), [])
        entry["overlap_search"] = {**found, "between": []}
    return entry


def leak_checks(entry: LeaksEntry, options: Given) -> dict[str, Any]:
    """By check: its entry. That of `leaks` serves both `copies` and `groups`, and holds that of `overlaps`."""
    entries: dict[str, Any] = {"copies": entry}
    if "overlap_search" in entry:
        between = [
            {"reference": split_names(pair)[0], "query": split_names(pair)[1], "overlaps": pair["overlaps"]}
            for pair in searches_of(entry)
        ]
        entries["overlaps"] = {**entry["overlap_search"], "between": between}
    if "groups" not in options.get("ignore", []):
        entries["groups"] = {**entry, "images": entry.get("in_shared_groups", [])}
    return entries


def _judgement(entry: LeaksEntry, options: Given) -> Judgement:
    return judge(leak_checks(entry, options), searches_of(entry), options)


def blocks(result: Result[LeaksEntry, NoSummary]) -> list[Block]:
    [entry], options = result.results, result.provenance["options"]
    judgement, counts = _judgement(entry, options), copies_evidence.counts(entry)
    top: list[Block]
    if clean := entry["clean"]:
        top = [judgement.outcomes(), *_wrote(clean, entry), *_losses(clean), Fold(), counts]
    else:
        top = [*judgement.conclusion(), counts, Fold(), *judgement.alternative.blocks()]
    pairs = section("The copies", "copies", copies_evidence.pairs_shown(entry))
    further = evidence_of(
        {name: own for name, own in leak_checks(entry, options).items() if name != "copies"}
    )
    return [*opening_lines(entry), *top, *pairs, *further, *modes_note(entry)]


def _wrote(clean: Cleaned, entry: LeaksEntry) -> list[Text]:
    searched = entry.get("overlap_search")
    left = (
        "No leak is left in it"
        if searched and not searched["by_ssim"]
        else "No copy lies in two of its splits"
    )
    told = [Text(f"Wrote {clean['output']}, without {counted(clean['removed'], 'image')}. {left}.")]
    before = entry.get("split_sizes", {})
    if halved := [
        f"{left:,} of {before[split]:,} {spoken(split)} images"
        for split, left in clean.get("split_sizes", {}).items()
        if 2 * left < before.get(split, 0)
    ]:
        told.append(Text(f"It keeps only {joined(halved)}. `audit split` would keep more.", "warning"))
    return told


def _losses(clean: Cleaned) -> list[Table]:
    rows: list[list[Cell]] = [
        [loss["name"], loss["split"], loss["removed"], loss["left"]] for loss in clean.get("by_class", [])
    ]
    header = ["class", "split", "removed", "left"]
    return [Table("removed", "What each class lost", header, rows, _LOSSES_SHOWN)] if rows else []
