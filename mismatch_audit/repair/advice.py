"""What to do about a dataset's findings: one command that we would run, or why there is none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mismatch_audit.core.blocks import Text
from mismatch_audit.core.finding import Cure, Finding
from mismatch_audit.core.keys import PairKeys
from mismatch_audit.core.naming import has_pairs, is_in_memory, split_names
from mismatch_audit.core.suggest import READ_OPTIONS, output_name, search_flags, suggest
from mismatch_audit.runtime.words import counted, joined

_LEAK_CURES = (Cure.SEPARATE, Cure.DROP)


@dataclass(frozen=True)
class Advice:
    sentences: Sequence[str] = ()
    command: str | None = None  # which the last sentence introduces
    cured: Sequence[Finding] = ()  # by that command
    caveat: str | None = None

    def blocks(self) -> list[Text]:
        told = [Text(" ".join(self.sentences))] if self.sentences else []
        told += [Text(self.command, "command")] if self.command else []
        return [*told, Text(self.caveat, "note")] if self.caveat else told


@dataclass(frozen=True)
class Adviser:
    findings: Sequence[Finding]
    pairs: Sequence[PairKeys]  # of the dataset's splits, the main one first
    options: Mapping[str, Any]

    def advice(self) -> Advice:
        failed = [finding for finding in self.findings if finding.severity == "fail"]
        if by_hand := next((finding.by_hand for finding in failed if finding.by_hand), None):
            return Advice([by_hand])
        leaks = [finding for finding in failed if finding.cure in _LEAK_CURES]
        shifts = [finding for finding in failed if finding.cure is Cure.REDRAW]
        if (too_few := self._too_few_groups()) and any(finding.check == "groups" for finding in leaks):
            return Advice([too_few])  # and dropping whole groups would empty a split
        obstacle = self._why_not_redrawn([*leaks, *shifts])
        # A published benchmark keeps its test set, unless that differs from train.
        is_benchmark = self.pairs[0].get("layout") == "a named dataset" and not shifts
        in_another_dataset = any(finding.cure is Cure.DROP for finding in leaks)
        if leaks and (obstacle or is_benchmark or in_another_dataset):
            return self._drop(leaks, obstacle)
        futile = next(
            (finding.why_splits_differ for finding in self.findings if finding.why_splits_differ), None
        )
        if shifts and not leaks and (reason := obstacle or futile):
            return Advice([reason])
        if leaks or shifts:
            return self._redraw(leaks, [] if futile else shifts, futile)
        if failed:
            return Advice(
                list(dict.fromkeys(finding.why_no_cure for finding in failed if finding.why_no_cure))
            )
        if not has_pairs(self.pairs[0]):
            related = [finding for finding in self.findings if finding.cure is Cure.SEPARATE]
            return self._offer(
                ["This draws splits that keep copies and groups together:"], self._split(), related
            )
        for finding in self.findings:
            if command := self.folds_for(finding):
                return self._offer(
                    ["Folds score every image, which gives a surer figure:"], command, [finding]
                )
        return Advice()

    def folds_for(self, finding: Finding) -> str | None:
        if finding.cure is not Cure.FOLDS or self._why_not_redrawn([]):
            return None
        return self._command("split", *finding.flags, "-o", self._output("folds"))

    def keeping_the_test_set(self, advice: Advice) -> Advice:
        """The other way to be rid of leaks, where new splits were advised for them alone."""
        only_leaks = all(
            finding.cure is Cure.SEPARATE and finding.severity == "fail" for finding in advice.cured
        )
        if not advice.cured or not only_leaks or advice.command != self._split() or self._is_a_list():
            return Advice()
        sentence = (
            "To keep a benchmark's held-out images as they are, drop the leaked ones elsewhere instead:"
        )
        return Advice([sentence], self._clean(advice.cured))

    def _why_not_redrawn(self, findings: Sequence[Finding]) -> str | None:
        """A new split pools all labelled splits, and leaves the unlabelled ones as they are."""
        for pair in self.pairs:
            reference, query = split_names(pair)
            reason = (
                "they are folds by a column" if pair.get("drawn_by") == "hold-out" else pair.get("deliberate")
            )
            if reason:
                return f"Do not reshuffle {reference} and {query}: {reason}, which looks deliberate."
        for pair in self.pairs:
            if (split := pair.get("unlabelled")) and any(split in finding.splits for finding in findings):
                return f"No new split can repair {split}, which has no labels."
        return self._too_few_groups()

    def _too_few_groups(self) -> str | None:
        n_splits, n_units = len(self.pairs[0].get("split_sizes", ())), self.pairs[0].get("n_units")
        if n_units is None or n_units >= n_splits:
            return None
        return f"No new split is possible, since copies and groups join all images into {counted(n_units, 'group')}."

    def _redraw(self, leaks: Sequence[Finding], shifts: Sequence[Finding], futile: str | None) -> Advice:
        if leaks:
            cause, caveat = self._too_high(leaks), futile
        else:
            cause, caveat = (
                f"Scores on {self._held_out(shifts)} partly measure that difference.",
                shifts[0].caveat,
            )
        return self._offer([cause, "This draws new splits:"], self._split(), [*leaks, *shifts], caveat)

    def _drop(self, leaks: Sequence[Finding], obstacle: str | None) -> Advice:
        across = [finding for finding in leaks if finding.cure is Cure.SEPARATE]
        sentences = [*([self._too_high(across)] if across else []), *([obstacle] if obstacle else [])]
        if self._is_a_list():
            return Advice(
                [*sentences, "This is a list: drop the leaked images from its source, and split that again."]
            )
        return self._offer([*sentences, "This drops the leaked images:"], self._clean(leaks), leaks)

    def _too_high(self, leaks: Sequence[Finding]) -> str:
        return f"Scores on {self._held_out(leaks)} are likely too high."

    def _held_out(self, findings: Sequence[Finding]) -> str:
        """A finding's first split is the one that a model has seen."""
        named = {split for finding in findings for split in finding.splits[1:]}
        in_order = [split for split in self.pairs[0].get("split_sizes", named) if split in named]
        return joined(in_order) or "held-out images"

    def _offer(
        self,
        sentences: Sequence[str],
        command: str | None,
        cured: Sequence[Finding],
        caveat: str | None = None,
    ) -> Advice:
        if command is None:
            return Advice(sentences[:-1], caveat=caveat)
        return Advice(sentences, command, cured, caveat)

    def _is_a_list(self) -> bool:
        return self.pairs[0].get("layout", "").startswith("a list of")

    def _split(self) -> str | None:
        return self._command("split", "-o", self._output("split"))

    def _clean(self, leaks: Sequence[Finding]) -> str | None:
        flags = [flag for finding in leaks for flag in finding.flags]
        if any(finding.cure is Cure.SEPARATE for finding in leaks):
            flags += ["--remove-from", "train"]
        return self._command("leaks", *flags, "--write-clean", self._output("clean"))

    def _output(self, ending: str) -> str:
        return output_name(self.pairs[0]["dataset"], self.options, ending)

    def _command(self, command: str, *more: str) -> str | None:
        if is_in_memory(self.pairs[0]):
            return None
        needed = [flag for finding in self.findings if finding.cure is None for flag in finding.flags]
        flags = [*search_flags(self.options), *needed, *more]
        return suggest(command, self.pairs[0]["dataset"], self.options, READ_OPTIONS, *flags).text
