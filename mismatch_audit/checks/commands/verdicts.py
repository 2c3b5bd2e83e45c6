"""What `fid` and `explain` share: the judgement of the `mismatch` check alone."""

from mismatch_audit.checks.judgement import Judgement, judge
from mismatch_audit.checks.mismatch.check import leaks_among_the_drawn
from mismatch_audit.checks.mismatch.keys import MismatchEntry
from mismatch_audit.checks.mismatch.words import cleared_text
from mismatch_audit.core.blocks import Block, Line, Outcomes, Text
from mismatch_audit.core.check import Given
from mismatch_audit.core.naming import pairs_of
from mismatch_audit.core.suggest import DATA_OPTIONS, can_be_typed, suggest


def judge_verdicts(entry: MismatchEntry, options: Given) -> Judgement:
    return judge({"mismatch": entry}, pairs_of(entry), options, further=leaks_among_the_drawn(entry))


def verdict_lines(entry: MismatchEntry, options: Given) -> Outcomes:
    """The findings, and each pair in which none was found."""
    pairs = [pair for pair in pairs_of(entry) if pair["mismatch"] is False]
    cleared = [Line("passed", "mismatch", cleared_text(pair)) for pair in pairs]
    return judge_verdicts(entry, options).outcomes(cleared=cleared)


def conclusion(entry: MismatchEntry, options: Given) -> list[Block]:
    judgement, lines = judge_verdicts(entry, options), verdict_lines(entry, options)
    if judgement.failed or not can_be_typed(options):
        return [lines, *judgement.advice.blocks()]
    return [
        lines,
        Text("Next, look for leaks among all images:"),
        suggest("leaks", entry["dataset"], options, DATA_OPTIONS),
    ]
