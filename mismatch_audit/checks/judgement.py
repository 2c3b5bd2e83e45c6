"""The one judgement of a dataset: its findings, the status of each check, and the advice."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mismatch_audit.checks.registry import CHECKS, check_names
from mismatch_audit.core.blocks import Block, Line, Outcomes, section
from mismatch_audit.core.check import NOTHING_TO_CHECK, Given, Skipped
from mismatch_audit.core.finding import SEVERITIES, Finding, FindingKeys, Status
from mismatch_audit.core.keys import PairKeys
from mismatch_audit.repair.advice import Advice, Adviser
from mismatch_audit.runtime.words import capital


@dataclass(frozen=True)
class Judgement:
    findings: list[Finding]  # the worst first
    checks: dict[str, Status]
    skipped: dict[str, str]  # by check: why it could not look, at all or at a part
    advice: Advice
    alternative: Advice

    @property
    def failed(self) -> bool:
        return "failed" in self.checks.values()

    def finding_keys(self) -> list[FindingKeys]:
        return [finding.keys() for finding in self.findings]

    def outcomes(self, *, cleared: Sequence[Line] | None = None) -> Outcomes:
        """A line for each finding, one for the checks that passed, and one for each reason to skip.

        `cleared` takes the place of the line of passed checks.
        """
        lines = [
            Line(each.severity, each.check, each.message, each.severity == "note") for each in self.findings
        ]
        passed = [name for name, status in self.checks.items() if status == "passed"]
        lines += cleared if cleared is not None else [Line("passed", ", ".join(passed))] * bool(passed)
        by_reason = defaultdict(list)
        for name, reason in self.skipped.items():
            by_reason[reason].append(name)
        lines += [
            Line("skipped", ", ".join(names), f"{capital(reason)}.", reason in NOTHING_TO_CHECK)
            for reason, names in by_reason.items()
        ]
        return Outcomes(lines)

    def conclusion(self) -> list[Block]:
        advice = self.advice
        if not self.failed:
            unchecked = set(self.skipped.values()).difference(NOTHING_TO_CHECK)
            outcome = "No check failed, but not all could look." if unchecked else "No check failed."
            advice = replace(advice, sentences=[outcome, *advice.sentences])
        return [self.outcomes(), *advice.blocks()]


def judge(
    entries: Mapping[str, Any],
    pairs: Sequence[PairKeys],
    options: Given,
    *,
    not_run: Mapping[str, str] | None = None,
    further: Iterable[Finding] = (),
) -> Judgement:
    """From the entry of each check that ran. `not_run` says why others did not."""
    skipped, findings = dict(not_run or {}), list(further)
    for check in CHECKS:
        for each in check.findings(entries[check.name], options) if check.name in entries else ():
            if isinstance(each, Skipped):
                skipped[check.name] = str(each)
            else:
                findings.append(each)
    findings.sort(
        key=lambda finding: (SEVERITIES.index(finding.severity), check_names().index(finding.check))
    )

    adviser = Adviser(findings, pairs, options)
    advice = adviser.advice()

    def with_repair(finding: Finding) -> Finding:
        if any(finding is cured for cured in advice.cured):
            return replace(finding, repair=advice.command)
        if folds := adviser.folds_for(finding):
            message = f"{finding.message} A split with {' '.join(finding.flags)} gives a surer one."
            return replace(finding, repair=folds, message=message)
        return finding

    def status(name: str) -> Status:
        severities = {finding.severity for finding in findings if finding.check == name}
        if "fail" in severities:
            return "failed"
        if "warn" in severities:
            return "warned"
        return "skipped" if name in skipped else "passed"

    names = [name for name in check_names() if name in entries or name in skipped]
    return Judgement(
        list(map(with_repair, findings)),
        {name: status(name) for name in names},
        {name: skipped[name] for name in names if name in skipped},
        advice,
        adviser.alternative(),
    )


def evidence_of(entries: Mapping[str, Any]) -> list[Block]:
    """Under a heading for each check that has any."""
    found: list[Block] = []
    for check in CHECKS:
        if check.name in entries:
            found += section(check.question, check.name, list(check.evidence(entries[check.name])))
    return found
