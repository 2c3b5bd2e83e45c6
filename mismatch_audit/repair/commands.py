"""The command lines that repair one dataset, with the options that its audit was given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mismatch_audit.core.description import FOLDS_LAYOUT, SPLITS_LAYOUT
from mismatch_audit.core.finding import Cure, Finding
from mismatch_audit.core.keys import PairKeys
from mismatch_audit.core.suggest import READ_OPTIONS, can_be_typed, output_name, search_flags, suggest
from mismatch_audit.data.named import NAMED


@dataclass(frozen=True)
class Commands:
    """Each is None for objects given in Python, which no command line can name."""

    entry: PairKeys
    options: Mapping[str, Any]

    @property
    def is_a_list(self) -> bool:
        return self.entry.get("layout") in (SPLITS_LAYOUT, FOLDS_LAYOUT)

    def split(self) -> str | None:
        if self.entry.get("layout") == FOLDS_LAYOUT:
            return self.folds(["--folds", str(len(self.entry["split_sizes"]))])
        return self._line("split", "-o", self._output("split"))

    def folds(self, flags: Sequence[str]) -> str | None:
        return self._line("split", *flags, "-o", self._output("folds"))

    def remix(self, shift: Finding) -> str | None:
        """Of that finding's two splits alone."""
        flags = ["--compare", *shift.splits, "--counts", "pooled", "--keep-duplicates-together"]
        return self._line("remix", *flags, "-o", self._output("remix"))

    def clean(self, leaks: Sequence[Finding]) -> str | None:
        flags = [flag for finding in leaks for flag in finding.flags]
        if any(finding.cure is Cure.SEPARATE for finding in leaks):
            flags += ["--remove-from", "train"]
        return self._line("leaks", *flags, "--write-clean", self._output("clean"))

    def _output(self, ending: str) -> str:
        return output_name(self.entry["dataset"], self.options, ending)

    def _line(self, command: str, *more: str) -> str | None:
        if not can_be_typed(self.options):
            return None
        name = self.entry["dataset"]
        if name.lower() in NAMED and self.entry.get("layout") != "a named dataset":  # a Path, given in Python
            name = f"./{name}"
        options = {**self.options, "ignore": []} if command == "remix" else dict(self.options)
        if options.get("found_unreadable"):
            options["skip_unreadable"] = True
        return suggest(command, name, options, READ_OPTIONS, *search_flags(options), *more).text
