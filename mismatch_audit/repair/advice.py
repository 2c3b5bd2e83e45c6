"""What to do about a dataset's findings: one command that we would run, or why there is none."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mismatch_audit.core.blocks import Text
from mismatch_audit.core.finding import Cure, Finding
from mismatch_audit.core.keys import PairKeys
from mismatch_audit.core.naming import has_pairs, split_names, spoken_names
from mismatch_audit.repair.commands import Commands
from mismatch_audit.runtime.words import counted, joined, spoken


@dataclass(frozen=True)
class Advice:
    sentences: Sequence[str] = ()
    introduction: str = ""  # of the command, if there is one
    command: str | None = None
    cured: Sequence[Finding] = ()  # by that command
    caveat: str | None = None

    def blocks(self) -> list[Text]:
        sentences = [*self.sentences, self.introduction] if self.command else self.sentences
        told = [Text(" ".join(sentences))] if sentences else []
        told += [Text(self.command, "command")] if self.command else []
        return [*told, Text(self.caveat, "note")] if self.caveat else told


def _first(texts: Iterable[str | None]) -> str | None:
    return next(filter(None, texts), None)


class Adviser:
    def __init__(
        self, findings: Sequence[Finding], pairs: Sequence[PairKeys], options: Mapping[str, Any]
    ) -> None:
        """`pairs` are those of the dataset's splits, the main one first."""
        self.findings, self.pairs, self.commands = findings, pairs, Commands(pairs[0], options)
        self.failed = [finding for finding in findings if finding.severity == "fail"]
        self.leaks = [finding for finding in self.failed if finding.cure in (Cure.SEPARATE, Cure.DROP)]
        self.shifts = [finding for finding in self.failed if finding.cure is Cure.REDRAW]
        self.split_sizes = pairs[0].get("split_sizes", {})

    def advice(self) -> Advice:
        if not self.failed:
            return self._without_a_failure()
        if by_hand := _first(finding.by_hand for finding in self.findings):
            return Advice([by_hand])
        if self.leaks:
            return self._for_leaks()
        if self.shifts:
            return self._for_shifts()
        return Advice(list(dict.fromkeys(each.why_no_cure for each in self.failed if each.why_no_cure)))

    def folds_for(self, finding: Finding) -> str | None:
        if (
            finding.cure is not Cure.FOLDS
            or self._why_not_pooled()
            or any(each.by_hand or each.rules_out_folds for each in self.findings)
        ):
            return None
        return self.commands.folds(finding.flags)

    def alternative(self) -> Advice:
        """The other way to be rid of leaks, where new splits are advised for them alone."""
        if (
            not self.leaks
            or self.shifts
            or self.commands.is_a_list
            or self._is_one_whole()
            or self.advice().command != self.commands.split()
        ):
            return Advice()
        introduction = (
            "To keep a benchmark's test set as it is, drop the leaked images from the other splits instead:"
        )
        return Advice([], introduction, self.commands.clean(self.leaks))

    def _without_a_failure(self) -> Advice:
        if not has_pairs(self.pairs[0]):
            related = [finding for finding in self.findings if finding.cure is Cure.SEPARATE]
            return Advice(
                [], "This draws splits that keep copies and groups together:", self.commands.split(), related
            )
        spread = [finding for finding in self.findings if finding.cure is Cure.REDRAW]
        if spread and not self._why_not_pooled():
            return Advice(
                [], "This draws splits that hold out originals only:", self.commands.split(), spread
            )
        for finding in self.findings:
            if command := self.folds_for(finding):
                return Advice([], "Folds score every image, which gives a surer figure:", command, [finding])
        return Advice()

    def _for_leaks(self) -> Advice:
        """New splits, which also mend a mismatch. Where they cannot be drawn or would not help, images are dropped."""
        across = [finding for finding in self.leaks if finding.cure is Cure.SEPARATE]
        told = [f"Scores on {self._held_out(across)} are likely too high."] if across else []
        obstacle = self._why_not_pooled() or _first(map(self._why_it_stays, across))
        # A published benchmark keeps its test set, unless that differs from train.
        is_benchmark = self.pairs[0].get("layout") == "a named dataset" and not self.shifts
        if not obstacle and not is_benchmark and len(across) == len(self.leaks):
            mended, caveat = self._mended_by_a_split()
            return Advice(told, "This draws new splits:", self.commands.split(), [*across, *mended], caveat)
        told += [obstacle] if obstacle else []
        if refusal := self._why_not_dropped():
            return Advice([*told, refusal])
        return Advice(told, "This drops the leaked images:", self.commands.clean(self.leaks), self.leaks)

    def _for_shifts(self) -> Advice:
        mended, caveat = self._mended_by_a_split()
        if not mended or self._too_few_groups():
            return Advice([caveat or self._too_few_groups() or ""])
        told = [f"Scores on {self._held_out(mended)} partly measure that difference."]
        caveat = caveat or mended[0].caveat
        if not self._why_not_pooled():
            return Advice(told, "This draws new splits:", self.commands.split(), mended, caveat)
        if self.commands.is_a_list:
            return Advice([*told, self._why_not_pooled() or ""])
        introduction = (
            f"This draws {joined(mended[0].splits)} again, and leaves the other splits as they are:"
        )
        return Advice(told, introduction, self.commands.remix(mended[0]), mended[:1], caveat)

    def _mended_by_a_split(self) -> tuple[list[Finding], str | None]:
        """The mismatches that a new draw removes, and why it leaves any others."""
        if futile := _first(finding.why_splits_differ for finding in self.findings):
            return [], _first(map(self._why_it_stays, self.shifts)) or futile
        reasons = list(map(self._why_it_stays, self.shifts))
        return [each for each, stays in zip(self.shifts, reasons, strict=True) if not stays], _first(reasons)

    def _why_it_stays(self, finding: Finding) -> str | None:
        """Why the splits of this finding must not, or cannot, be drawn again."""
        own = [pair for pair in self.pairs if set(split_names(pair)) <= set(finding.splits)]
        if unlabelled := _first(pair.get("unlabelled") for pair in own):
            return f"No new split can repair {spoken(unlabelled)}, which has no labels."
        return _first(map(_why_deliberate, own))

    def _why_not_pooled(self) -> str | None:
        """Why `audit split`, which pools all labelled splits, is out of the question."""
        return _first(map(_why_deliberate, self.pairs)) or self._too_few_groups()

    def _is_one_whole(self) -> bool:
        """Whether related images form fewer groups than there are splits."""
        return self.pairs[0].get("n_units", len(self.split_sizes)) < len(self.split_sizes)

    def _too_few_groups(self) -> str | None:
        if not self._is_one_whole() or self._can_be_cut():
            return None
        units = self.pairs[0]["n_units"]
        return f"No new split is possible, since copies and groups join all images into {counted(units, 'group')}."

    def _can_be_cut(self) -> bool:
        """Whether neighbours or overlaps join the images, and no group that must stay whole lies in two splits."""
        if any(finding.check == "groups" and not finding.can_be_cut for finding in self.leaks):
            return False
        return any(finding.can_be_cut or finding.check == "overlaps" for finding in self.findings)

    def _why_not_dropped(self) -> str | None:
        """Why `--write-clean` would be refused."""
        if self.commands.is_a_list:
            return "This is a list: drop the leaked images from its source, and split that again."
        for finding in self.leaks:
            counts = Counter(row.image["split"] for row in finding.rows)
            whole = [split for split, count in counts.items() if count == self.split_sizes.get(split)]
            if whole and finding.cure is Cure.DROP:
                return f"Dropping those images would leave nothing of {spoken(whole[0])}. It needs new ones."
            if self._is_one_whole() and (whole or finding.check == "groups"):
                return "Dropping the leaked images would empty a split. It needs more data."
        return None

    def _held_out(self, findings: Sequence[Finding]) -> str:
        """A finding's first split is the one that a model has seen."""
        named = dict.fromkeys(split for finding in findings for split in finding.splits[1:])
        return (
            joined([spoken(split) for split in self.split_sizes or named if split in named])
            or "held-out images"
        )


def _why_deliberate(pair: PairKeys) -> str | None:
    reason = "they are folds by a column" if pair.get("drawn_by") == "hold-out" else pair.get("deliberate")
    reference, query = spoken_names(pair)
    return reason and f"Do not reshuffle {reference} and {query}: {reason}, which looks deliberate."
