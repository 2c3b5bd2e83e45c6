"""The units of `--scores`, and the two signs that one was misstated: the values' size, and their column's name."""

import math
import re
from dataclasses import dataclass

import numpy as np

from mismatch_audit.data.names import words
from mismatch_audit.runtime.errors import AuditError

_LEAST_BPD, _MOST_BPD = 0.002, 100
_LEAST_AN_IMAGE = 10  # bits or nats. A dimension takes less, and any image among thousands takes more.


@dataclass(frozen=True)
class Unit:
    meaning: str
    in_nats: bool
    of_an_image: bool
    higher_is_likelier: bool = False
    bin_bits: int = 0  # from a density to the probability of a pixel's value

    def as_bpd(self, values: np.ndarray, dimensions: np.ndarray) -> np.ndarray:
        bits = values / math.log(2) if self.in_nats else values
        bits = bits / dimensions if self.of_an_image else bits
        return self.bin_bits + (-bits if self.higher_is_likelier else bits)

    def fits(self, values: np.ndarray, dimensions: np.ndarray, most_bpd: float = _MOST_BPD) -> bool:
        if self.of_an_image and np.median(np.abs(values)) < _LEAST_AN_IMAGE:
            return False
        return bool(_LEAST_BPD <= np.median(self.as_bpd(values, dimensions)) <= most_bpd)


UNITS = {
    "bpd": Unit("bits a dimension", False, False),
    "nats-per-dim": Unit("nats a dimension", True, False),
    "bits": Unit("bits an image", False, True),
    "nats": Unit("nats an image", True, True),
    "negative-log-density": Unit("a flow's loss on images in 0..1, in nats", True, True, bin_bits=8),
    "log-likelihood": Unit("log-likelihoods of images, in nats", True, True, True),
    "log-likelihood-per-dim": Unit("log-likelihoods a dimension, in nats", True, False, True),
    "log-density": Unit("log-densities of images in 0..1, in nats", True, True, True, bin_bits=8),
}
# What the words of a column's name say of each field of its unit. The first that matches counts.
_SAYINGS = {
    "higher_is_likelier": {
        r"nll|neg\w*|minus|loss|nelbo|bpd": False,
        r"ll|l ?likelihoods?|log ?(lik\w*|prob\w*|p|p ?x|pdf|density)|likelihoods?": True,
    },
    "in_nats": {r"bits?|bpd|log ?2": False, r"nats?": True},
    "of_an_image": {r"bpd|dims?|dimensions?": False, r"total|sum|per (image|sample)": True},
}


def said_by(heading: str) -> dict[str, bool]:
    text = " ".join(words(re.sub(r"^\s*-", "minus ", heading)))
    found = {}
    for field, sayings in _SAYINGS.items():
        if matched := [value for pattern, value in sayings.items() if re.search(rf"\b({pattern})\b", text)]:
            found[field] = matched[0]
    return found


def agrees(heading: str, unit: str) -> bool:
    return all(getattr(UNITS[unit], field) == value for field, value in said_by(heading).items())


def as_bpd(
    sides: list[np.ndarray], dimensions: list[np.ndarray], unit: str, name: str, heading: str = ""
) -> list[np.ndarray]:
    """Each split's values in bits per dimension. `heading` is that of their column."""
    pairs, given = list(zip(sides, dimensions, strict=True)), UNITS[unit]
    misfits = [pair for pair in pairs if not given.fits(*pair)]
    if agrees(heading, unit) and not misfits:
        return [given.as_bpd(*pair) for pair in pairs]
    if agrees(heading, unit):
        values, sizes = misfits[0]
        cause = f"are about {np.median(values):.4g}"
        if unit != "bpd":
            cause += f", or {np.median(given.as_bpd(values, sizes)):.2g} bits per dimension"
    else:
        cause = f"are called '{heading}'"
    raise AuditError(
        f"The scores of {name} {cause}, which does not fit --unit {unit} ({given.meaning}).\n"
        + _remedy(pairs, unit, heading)
    )


def implausible(sides: list[np.ndarray], name: str) -> list[str]:
    """A note on single values in BPD. They are not refused, since a noisy estimate can give them."""
    bpd = np.concatenate(sides)
    if not (count := int(((bpd <= 0) | (bpd > _MOST_BPD)).sum())):
        return []
    return [
        f"The scores of {name} run from {bpd.min():.3g} to {bpd.max():.3g} bits per dimension, with {count:,} at or "
        f"under 0, or over {_MOST_BPD}. Those count in the means and the gap: leave out any that stand for a failure."
    ]


def _remedy(pairs: list[tuple[np.ndarray, np.ndarray]], unit: str, heading: str) -> str:
    """The units under which the values are a usable model's: no worse than the 8 bits that pixels are stored in."""
    fitting = [name for name, each in UNITS.items() if all(each.fits(*pair, 8) for pair in pairs)]
    if named := [name for name in fitting if agrees(heading, name)]:
        return "Pass " + ", or ".join(f"--unit {name} for {UNITS[name].meaning}" for name in named) + "."
    if unit in fitting:
        return "If they are, rename the column. If not, convert them: docs/likelihood.md lists the units."
    return f"Give each image's negative log-likelihood, and its --unit: {', '.join(UNITS)}."
