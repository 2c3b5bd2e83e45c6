"""How one set of samples fails, decided once, from its entry alone. An old result lacks the keys of some findings."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from mismatch_audit.checks.mismatch.words import p_clause
from mismatch_audit.core.finding import SEVERITIES, Finding, Severity
from mismatch_audit.core.naming import split_names
from mismatch_audit.data.names import UNSPLIT
from mismatch_audit.evaluate.samples.keys import SamplesEntry, SamplesSummary
from mismatch_audit.measure.properties import PROPERTIES
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.words import counted, joined
from mismatch_audit.stats.sample_tests import TAIL

# With many samples every model differs from real images beyond chance. These say what is large enough to warn of.
FAR = 0.05  # the distance over its floor, as a share of the real features' total variance
FEW_DISTINCT = 0.1  # repeats, over those among real images, as a share of the samples
MANY_OUTLIERS = 0.03  # as a share of the samples
LARGE_EFFECT = 0.2  # Cliff's delta
MUCH_NEARER = 0.6  # the share of comparisons
LEAKY = 0.05  # a floor of copies over this can hide memorisation
_NAMED = 3  # images in a message
_SIDES = ("width", "height")  # a note tells of these


@dataclass(frozen=True)
class Fault:
    finding: Finding
    brief: str  # a few words, for a line that lists all of a set's faults


def side_names(summary: SamplesSummary) -> tuple[str, str]:
    """The reference and the query. A dataset with no splits is called train, since the model was trained on it."""
    reference, query = split_names(summary)
    return "train" if reference == UNSPLIT else reference, query


def findings(entry: SamplesEntry, summary: SamplesSummary, alpha: float) -> list[Fault]:
    """The worst first; and within a severity, causes before their effects."""
    judge = _Judge(entry, summary, alpha)
    found = [*judge.copies(), *judge.held_out(), *judge.distinct(), *judge.distance(), *judge.classes()]
    found += [*judge.coverage(), *judge.outliers(), *judge.format(), *judge.properties(), *judge.nearness()]
    return sorted(found, key=lambda fault: SEVERITIES.index(fault.finding.severity))


def is_far(entry: SamplesEntry) -> bool:
    if "differs" not in entry:
        return False
    excess, floor = _excess(entry)[0], entry.get("fid_floor")
    # Against statistics alone only the means are tested, so the floor speaks for the covariances.
    by_the_floor = (
        not entry["metrics"] and floor is not None and entry["n_samples"] >= 100 and excess > 2 * floor
    )
    return excess >= FAR * entry["real_variance"] and (entry["differs"] or by_the_floor)


def _excess(entry: SamplesEntry) -> tuple[float, str]:
    """How far the distance lies over what real images get, and the figures that show it."""
    if (floor := entry.get("fid_floor")) is not None:
        return entry["fid"] - floor, f"{entry['fid']:.4g}, where real images get {floor:.4g}"
    if table := entry["metrics"].get("fid"):
        figures = (
            f"{table['train']:.4g} at {entry['size']:,} a side, where real images get {table['floor']:.4g}"
        )
        return table["train"] - table["floor"], figures
    figures = f"{entry['fid']:.4g}, and the means alone make {entry['fid_of_means']:.4g} of that"
    return entry["fid_of_means"] - entry["real_variance"] / entry["n_samples"], figures


def _names(images: Sequence[Any]) -> str:
    """Of the first few. Each has a `path` and an `index`."""
    return listing((each["path"] or f"row {each['index']}" for each in images), _NAMED)


@dataclass(frozen=True)
class _Judge:
    entry: SamplesEntry
    summary: SamplesSummary
    alpha: float

    @property
    def count(self) -> int:
        return self.entry["n_samples"]

    @property
    def train(self) -> str:
        return side_names(self.summary)[0]

    @property
    def stand_ins(self) -> str:
        """The real images that are held against train in the place of the samples."""
        query = side_names(self.summary)[1]
        return f"{query} images" if self.summary["n_test"] else f"{self.train} images among the rest"

    def fault(self, check: str, severity: Severity, brief: str, message: str, count: int) -> Fault:
        reference = self.summary.get("reference")
        return Fault(Finding(check, severity, message, count, [reference] if reference else []), brief)

    def copies(self) -> Iterator[Fault]:
        entry, floor = self.entry, self.entry["copied_share_floor"]
        if floor is None:
            return
        exact = [each for each in entry["copies"] if each.get("exact")]
        are = "is an exact copy" if len(exact) == 1 else "are exact copies"
        shares = f"{entry['copied_share']:.1%} of {self.count:,} samples are copies of {self.train} images"
        shares += f", against {floor:.1%} of {self.stand_ins}"
        if entry["memorised"]:
            p_value = min(p for p in (entry["copied_p_value"], entry.get("exact_p_value")) if p is not None)
            named = f"{len(exact):,} {are}: {_names(exact)}" if exact else f"See {_names(entry['copies'])}"
            message = f"Memorised: {shares} ({p_clause(p_value)}). {named}. Copies improve every figure."
            brief = f"memorised ({counted(len(entry['copies']), 'copy', 'copies')})"
            yield self.fault("copies", "fail", brief, message, len(entry["copies"]))
            return
        if exact:
            message = (
                f"{len(exact):,} of {self.count:,} samples {are} of {self.train} images: {_names(exact)}."
            )
            brief = f"{counted(len(exact), 'exact copy', 'exact copies')} of {self.train}"
            yield self.fault("copies", "warn", brief, message, len(exact))
        if not entry.get("searched_pixels", True):
            why = "features show only exact copies"
        elif entry["memorised"] is None:
            why = f"{shares}. Even copying every sample could not reach alpha"
        elif floor > LEAKY:
            why = f"{shares}. So many real copies would hide a model's"
        else:
            return
        message = f"Memorisation cannot be ruled out: {why}."
        yield self.fault("copies", "note", "memorisation not ruled out", message, len(entry["copies"]))

    def held_out(self) -> Iterator[Fault]:
        """Real images have near copies in test now and then, so those count only in excess."""
        found, p_value = self.entry.get("held_out_copies", []), self.entry.get("held_out_p_value")
        if p_value is None or p_value > self.alpha / 4:
            found = [each for each in found if each["exact"]]
        if found:
            splits = sorted({each["of"]["split"] for each in found})
            are = f"{'is' if len(found) == 1 else 'are'} from {joined(splits)}"
            copied = "" if all(each["exact"] for each in found) else ", exactly or as copies"
            message = (
                f"{len(found):,} of {self.count:,} samples {are}{copied}: {_names(found)}. "
                "A model that makes such images has seen held-out data."
            )
            brief = f"{len(found):,} {are}"
            yield Fault(Finding("held-out", "warn", message, len(found), splits), brief)

    def distinct(self) -> Iterator[Fault]:
        if (distinct := self.entry.get("distinct")) is None:
            return
        floor, top = self.entry["distinct_share_floor"], self.entry["most_repeated"]
        if (
            self.entry["distinct_p_value"] <= self.alpha
            and (floor or 1) - distinct / self.count >= FEW_DISTINCT
        ):
            real = "" if floor is None else f", against {floor:.0%} of real images"
            message = (
                f"Only {distinct:,} of {self.count:,} samples {'is' if distinct == 1 else 'are'} distinct{real}: "
                f"the model has collapsed, or seeds repeat. The commonest, {_names([top])}, occurs "
                f"{top['count']:,} times."
            )
            yield self.fault(
                "distinct", "warn", f"only {distinct:,} distinct", message, self.count - distinct
            )

    def distance(self) -> Iterator[Fault]:
        entry, far = self.entry, is_far(self.entry)
        if not (far or entry.get("differs")):
            return
        figures = f"{entry['metric']} is {_excess(entry)[1]}"
        if entry["differs"]:
            figures += f" ({p_clause(entry['distance_p_value'])})"
        if far:
            message = f"The samples are far from real images: {figures}."
            yield self.fault("distance", "warn", "far from real", message, self.count)
        else:
            message = f"The samples differ a little from real images: {figures}."
            yield self.fault("distance", "note", "a little off", message, self.count)

    def classes(self) -> Iterator[Fault]:
        if not (missing := self.entry.get("missing_classes")):
            return
        shares = [each for each in self.entry["class_shares"] if each["name"] in missing]
        own, train = sum(each["samples"] for each in shares), sum(each["train"] for each in shares)
        predicted = self.entry["classes_from"] == "predictions"
        verb = ("seem", "seems") if predicted else ("are", "is")
        message = (
            f"{counted(len(missing), 'class', 'classes')} {verb[len(missing) == 1]} missing: {listing(missing)}. "
            f"That is {train:.1%} of {self.train} and {own:.1%} of the samples, by "
            f"{'predicted labels' if predicted else 'their labels'}."
        )
        if predicted and is_far(self.entry):
            message += " Samples so far from real can mislead the predictions."
        yield self.fault("classes", "warn", f"no {listing(missing, _NAMED)}", message, len(missing))

    def _is_low(self, metric: str) -> bool:
        """Whether a share lies well under its floor. The test of the whole guards against chance."""
        if not self.entry.get("differs") or (figures := self.entry["metrics"].get(metric)) is None:
            return False
        middle = (figures["train"] + figures["floor"]) / 2
        noise = math.sqrt(2 * middle * (1 - middle) / (self.entry["size"] or 1))
        return figures["floor"] - figures["train"] >= max(0.05, 3 * noise)

    def coverage(self) -> Iterator[Fault]:
        low = [metric for metric in ("coverage", "recall") if self._is_low(metric)]
        if not low:
            return
        figures, unreached = self.entry["metrics"][low[0]], self.entry["unreached"]
        missed = 1 - figures["train"]
        message = f"No sample reaches {missed:.0%} of the {self.train} images, where real images miss "
        message += f"{1 - figures['floor']:.0%} (by {low[0]})."
        if unreached:
            classes = Counter(each["label"] for each in unreached if each["label"]).most_common(1)
            mostly = (
                f" Of the {len(unreached)} most remote, {classes[0][1]} are {classes[0][0]}."
                if classes and 2 * classes[0][1] > len(unreached)
                else ""
            )
            message += f"{mostly} See {_names(unreached[:_NAMED])} of {self.train}."
        count = round(missed * self.summary["n_train"])
        yield self.fault("coverage", "warn", f"misses {missed:.0%} of {self.train}", message, count)

    def outliers(self) -> Iterator[Fault]:
        if (found := self.entry.get("outliers")) is None:
            return
        if found["significant"] and found["count"] >= MANY_OUTLIERS * self.count:
            count = found["count"]
            message = (
                f"{count:,} of {self.count:,} samples are unlike any {self.train} image: farther from the nearest "
                f"than {1 - TAIL:.0%} of real images are."
            )
        elif self._is_low("precision"):
            figures = self.entry["metrics"]["precision"]
            count = round((1 - figures["train"]) * self.count)
            message = (
                f"{1 - figures['train']:.0%} of the samples lie outside the {self.train} images, where "
                f"{1 - figures['floor']:.0%} of real images do (by precision)."
            )
        else:
            return
        message += f" The worst: {_names(self.entry['worst'][:_NAMED])}."
        yield self.fault("outliers", "warn", f"{count / self.count:.0%} look unreal", message, count)

    def properties(self) -> Iterator[Fault]:
        """The traces of processing move more than their cause does, so they are told only if nothing else differs."""
        found = [
            each
            for each in self.entry.get("properties", [])
            if each["significant"] and each["name"] not in _SIDES
        ]
        large = [each for each in found if abs(each["effect"]) >= LARGE_EFFECT]
        told = large or found
        told = [each for each in told if each["name"] in PROPERTIES] or told
        # "are sharper" and "are sharper or noisier" say one thing.
        kinds: dict[str, str] = {}
        for wording in (str(each["wording"]) for each in told):
            kinds.setdefault(wording.partition(" or ")[0], wording)
        if wordings := list(kinds.values()):
            message = f"Beside {self.train} images, the samples {'; '.join(wordings[:_NAMED])}."
            if not large:
                message += " The difference is slight."
            brief = wordings[0].removeprefix("are ").removeprefix("have ").partition(",")[0]
            yield self.fault("properties", "warn" if large else "note", brief, message, self.count)

    def format(self) -> Iterator[Fault]:
        own, real = self.entry.get("jpeg_share") or 0, self.entry.get("jpeg_share_real")
        if own < 0.1 or (real is not None and real >= own / 2):
            return
        files = "The samples are JPEG files" if own == 1 else f"About {own:.0%} of the samples are JPEG files"
        theirs = "" if real is None else f", and {'most of ' if real else ''}the real images are not"
        message = f"{files}{theirs}. Compression alone moves these figures, so save samples as PNG or npz."
        yield self.fault(
            "format", "note" if real is None else "warn", "JPEG files", message, round(own * self.count)
        )

    def nearness(self) -> Iterator[Fault]:
        near, verdict = self.entry["nearness"], self.summary["verdict"]
        if near is None or not near["nearer"] or self.entry["memorised"]:
            return
        if is_far(self.entry):  # even pure noise can lie near
            return
        message = (
            f"Samples lie nearer to {self.train} than {self.stand_ins} do, in {near['share_nearer']:.0%} of "
            f"comparisons ({p_clause(near['p_value'])}). Copying does that, and so do bland or truncated samples."
        )
        telling = near["share_nearer"] >= MUCH_NEARER and not (verdict and verdict["mismatch"])
        yield self.fault("nearness", "warn" if telling else "note", f"hugs {self.train}", message, self.count)
