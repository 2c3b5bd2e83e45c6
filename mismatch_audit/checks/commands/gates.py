"""Whether a result holds a finding, as `--fail-on-mismatch` and `--fail-on-leaks` decide it."""

from mismatch_audit.checks.copies.keys import LeaksEntry, OtherLeaks
from mismatch_audit.checks.mismatch.keys import ExplainEntry, FidEntry, VerdictKeys


def verdicts_of(entry: FidEntry | ExplainEntry) -> list[VerdictKeys]:
    return [entry, *entry.get("others", [])]


def has_mismatch(entry: FidEntry | ExplainEntry, alpha: float) -> bool:
    """In any pair of splits, with alpha as the chance of a false alarm in all of them together."""
    level = alpha * (1 + 1e-9)  # so that rounding cannot lose a p-value equal to it
    return any(pair["mismatch"] and pair.get("corrected_p_value", 0) <= level for pair in verdicts_of(entry))


def searches_of(entry: LeaksEntry) -> list[LeaksEntry | OtherLeaks]:
    return [entry, *entry.get("others", [])]


def has_copies(entry: LeaksEntry) -> bool:
    """In any two splits, or in another dataset."""
    return any(pair["pairs"] for pair in searches_of(entry)) or any(entry["against"].values())


def has_leaks(entry: LeaksEntry) -> bool:
    return has_copies(entry) or any(pair.get("shared_groups") for pair in searches_of(entry))
