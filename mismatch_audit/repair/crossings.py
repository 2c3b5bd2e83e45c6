"""How many copies, overlaps and groups lie on two sides of a split, before and after it is drawn again."""

from dataclasses import replace

from mismatch_audit.checks.groups.entry import shared_groups
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.options.shared import CopyOptions
from mismatch_audit.data.table.assign import Assignment
from mismatch_audit.data.table.comparison import every_pair
from mismatch_audit.repair.remix.keys import Crossings
from mismatch_audit.runtime.words import counted, joined

# With more images than this, a remix counts exact copies only, since aligning would take many times as long.
ALIGNED_UP_TO = 50_000
LEAK_CHECKS = frozenset(["copies", "groups"])  # a remix does not look for overlaps


def crossings(audit: Audit, assignment: Assignment) -> tuple[Crossings, Crossings]:
    """Before and after the assignment, among all splits, as the checks count them."""
    before = audit if audit.dataset.compared is None else audit.of(replace(audit.dataset, compared=None))
    if "copies" not in audit.checks:
        assert isinstance(audit.options, CopyOptions)
        before = Audit(before.dataset, before.measurements, CopyOptions(device=audit.options.device, ssim=1))
    counted_before = _count(before)
    return counted_before, _count(before.reassigned(assignment))


def checks_of_a_remix(audit: Audit) -> frozenset[str]:
    assert isinstance(audit.options, CopyOptions)
    too_slow = len(audit.dataset) > ALIGNED_UP_TO and audit.options.ssim is None
    return frozenset() if too_slow else LEAK_CHECKS


def _count(audit: Audit) -> Crossings:
    search, groups = audit.search, audit.groups
    pairs = every_pair(audit.dataset)
    copied = {copy.row for pair in pairs for copy in search.between(pair.query, pair.reference)}
    counts: Crossings = {
        "leaks": len(copied),
        "exact_only": search.method == "ssim" and search.ssim == 1,
        "shared_groups": None if groups is None else len(shared_groups(audit.dataset, groups)),
        "group_sources": audit.group_sources,
    }
    if audit.overlaps.searched.any():
        leaked = (audit.overlaps.leaked(pair.query_rows, pair.reference_rows).tolist() for pair in pairs)
        counts["overlaps"] = len(set().union(*leaked) - copied)
    return counts


def leaks_more(before: Crossings, after: Crossings) -> bool:
    return after["leaks"] > before["leaks"] or (after["shared_groups"] or 0) > (before["shared_groups"] or 0)


def crossings_text(before: Crossings, after: Crossings) -> str:
    kind = "an exact copy" if after["exact_only"] else "a copy"
    text = (
        f"{counted(after['leaks'], 'held-out image has', 'held-out images have')} {kind} in another split "
        f"(before: {before['leaks']:,})"
    )
    if before.get("overlaps") or after.get("overlaps"):
        text += f", {after['overlaps']:,} share a part with an image there (before: {before['overlaps']:,})"
    if after["shared_groups"] is not None:
        text += (
            f", and {counted(after['shared_groups'], 'group lies', 'groups lie')} on two sides (before: "
            f"{before['shared_groups']:,})"
        )
    return f"{text}."


def known_groups_text(state: Crossings) -> str:
    """What a count of groups on two sides covers."""
    if sources := state.get("group_sources"):
        return f"Groups were known from {joined(sources)}."
    return "No groups, such as patients or videos, were known; see --groups." if sources == [] else ""
