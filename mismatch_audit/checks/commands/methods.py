"""A paragraph for a paper's methods, with the versions and the figures."""

from collections.abc import Sequence

from mismatch_audit.checks.copies.keys import LeaksEntry, OtherLeaks
from mismatch_audit.checks.copies.words import is_aligned, searches_of
from mismatch_audit.checks.groups.keys import SuggestedGroups
from mismatch_audit.checks.mismatch import words as verdict
from mismatch_audit.checks.mismatch.keys import FidEntry
from mismatch_audit.core.keys import Provenance
from mismatch_audit.core.naming import pairs_of, split_names
from mismatch_audit.evaluate.score import page as score
from mismatch_audit.evaluate.score.keys import ScoreEntry
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.words import at_size, short_name

_OUTCOMES = {True: "found a mismatch", False: "found no mismatch", None: "had too little data"}


def methods_paragraph(
    leaks: LeaksEntry, fid: FidEntry, scores: Sequence[ScoreEntry], provenance: Provenance
) -> str:
    options, versions = provenance["options"], provenance["versions"]
    how = (
        "by aligning images and correlating their edges"
        if is_aligned(leaks)
        else f"at SSIM over {leaks['ssim']:g}"
    )
    counts = map(_leak_count, searches_of(leaks))
    marked = ", less the pairs that we marked as false" if options.get("not_copies") else ""
    weights = "" if provenance.get("official_weights") else ", with our own weights"
    told = [
        f"We audited {short_name(leaks['dataset'])} with mismatch-audit {versions['mismatch-audit']} "
        f"(PyTorch {versions['torch']}, seed {options['seed']}).",
        f"Searching for copies {how}{marked}: {listing(counts, 10)}.",
        *(_suggested(each) for each in leaks.get("suggested_groups", []) if each["shared_groups"]),
        f"We compared splits by a permutation test at alpha {options['alpha']:g}, on image properties and on "
        f"{options['extractor']} features {at_size(provenance.get('resolution'))}{weights}.",
        *map(_comparison, pairs_of(fid)),
        *(score.inflation_text(each) for each in scores if not each["probe"]),
    ]
    return " ".join(told)


def _leak_count(pair: LeaksEntry | OtherLeaks) -> str:
    reference, query = split_names(pair)
    groups = f" and {pair['shared_groups']:,} groups lay in both" if pair.get("shared_groups") else ""
    parts = (
        f", {len(pair['overlaps']):,} more shared a part with one of its images"
        if pair.get("overlaps")
        else ""
    )
    copies = f"{len(pair['pairs']):,} of {pair['n_test']:,} {query} images had a copy in {reference}"
    return f"{copies}{parts}{groups}"


def _comparison(pair: FidEntry) -> str:
    reference, query = split_names(pair)
    causes = f": {', and '.join(verdict.causes(pair))}" if pair["mismatch"] else ""
    p = f" ({verdict.p_clause(pair['p_value'])})" if pair["mismatch"] is False else ""
    outcome = _OUTCOMES[pair["mismatch"]]
    return f"For {query} against {reference}, on {pair['n_tested']:,} images, it {outcome}{p}{causes}."


def _suggested(groups: SuggestedGroups) -> str:
    shared, description = groups["shared_groups"], groups["description"]
    return (
        f"Of {groups['n_groups']:,} groups of images related by {description}, {shared:,} lay in two splits."
    )
