"""`audit explain`: how do the splits differ?"""

from mismatch_audit.checks.commands.verdicts import conclusion, judge_verdicts
from mismatch_audit.checks.mismatch.check import as_entry
from mismatch_audit.checks.mismatch.evidence import differences, worth_showing
from mismatch_audit.checks.mismatch.explanation import explain_entry
from mismatch_audit.checks.mismatch.keys import ExplainEntry
from mismatch_audit.checks.mismatch.words import images_used
from mismatch_audit.core.blocks import Block, Fold, Table
from mismatch_audit.core.draws import drawn_hashes, feature_provenance, require_subsets, wanted_by
from mismatch_audit.core.keys import NoSummary
from mismatch_audit.core.naming import features_note, modes_note, opening_lines, pairs_of
from mismatch_audit.core.opening import open_audit
from mismatch_audit.core.options.checks import ExplainOptions
from mismatch_audit.core.result import Result
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.runtime.options import takes


@takes(ExplainOptions)
def audit_explain(options: ExplainOptions) -> Result[ExplainEntry, NoSummary]:
    """How does each split differ from train? The options are the flags of `audit explain`."""
    source = FeatureSource(options, options)
    audit = open_audit(options.dataset, options, source, wanted=lambda audit: wanted_by(audit.draws))
    require_subsets(audit.draws[0].pair, whole_groups=False)
    entry = explain_entry(audit)
    made = feature_provenance(options, source, drawn_hashes(audit.draws, audit.measurements))
    entry["findings"] = judge_verdicts(as_entry(entry), made["options"]).finding_keys()
    return Result("explain", made, [entry], {})


def blocks(result: Result[ExplainEntry, NoSummary]) -> list[Block]:
    [entry], options = result.results, result.provenance["options"]
    return [
        *opening_lines(entry),
        *conclusion(as_entry(entry), options),
        *_folded(entry),
        *images_used(pairs_of(entry)),
        *modes_note(entry),
        *features_note(result.provenance),
    ]


def _folded(entry: ExplainEntry) -> list[Block]:
    """Above the fold are the story and the first table of the first pair that differs."""
    main, *others = (differences(pair, is_main=pair is entry) for pair in worth_showing(entry))
    sections = [main, *others] if entry["mismatch"] else [*others, main]
    blocks = [block for section in sections for block in section]
    if not any(pair["mismatch"] for pair in pairs_of(entry)):
        return [Fold(), *blocks]
    first = next(
        (k for k, block in enumerate(blocks) if isinstance(block, Table) and block.visible), len(blocks)
    )
    return [*blocks[: first + 1], Fold(), *blocks[first + 1 :]]
