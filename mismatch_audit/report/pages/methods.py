"""A paragraph for a paper's methods, with the versions and the figures."""

from mismatch_audit.audits.findings import searches_of
from mismatch_audit.audits.results.common import Provenance
from mismatch_audit.audits.results.leaks import ReportEntry
from mismatch_audit.audits.results.mismatch import FidEntry
from mismatch_audit.report.pages import fid, score, verdict
from mismatch_audit.report.pages.copy_words import is_aligned
from mismatch_audit.report.pages.pairs import split_names
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.words import short_name

_OUTCOMES = {True: "found a mismatch", False: "found no mismatch", None: "had too little data"}


def paragraph(entry: ReportEntry, made: Provenance) -> str:
    options, versions, leaks = made["options"], made["versions"], entry["leaks"]
    how = (
        "by aligning images and correlating their edges"
        if is_aligned(leaks)
        else f"at SSIM over {leaks['ssim']:g}"
    )
    counts = (
        "{0:,} of {1:,} {3} images had a copy in {2}".format(
            len(pair["pairs"]), pair["n_test"], *split_names(pair)
        )
        + (f" and {pair['shared_groups']:,} groups lay in both" if pair.get("shared_groups") else "")
        for pair in searches_of(leaks)
    )
    marked = ", less the pairs that we marked as false" if options.get("not_copies") else ""
    weights = "" if made.get("official_weights") else ", with our own weights"
    told = [
        f"We audited {short_name(entry['dataset'])} with mismatch-audit {versions['mismatch-audit']} "
        f"(PyTorch {versions['torch']}, seed {options['seed']}).",
        f"Searching for copies {how}{marked}: {listing(counts, 10)}.",
        f"We compared splits by a permutation test at alpha {options['alpha']:g}, on image properties and on "
        f"{options['extractor']} features at {made.get('resolution')} px{weights}.",
        *map(_comparison, fid.pairs_of(entry["fid"])),
        *(score.inflation_text(each) for each in entry.get("scores", []) if not each["probe"]),
    ]
    return " ".join(told)


def _comparison(table: FidEntry) -> str:
    reference, query = split_names(table)
    causes = f": {', and '.join(verdict.causes(table))}" if table["mismatch"] else ""
    p = f" (p = {verdict.p_text(table['p_value'])})" if table["mismatch"] is False else ""
    outcome = _OUTCOMES[table["mismatch"]]
    return f"For {query} against {reference}, on {table['n_tested']:,} images, it {outcome}{p}{causes}."
