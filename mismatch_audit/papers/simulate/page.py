"""The page of `audit simulate`."""

from functools import partial

from mismatch_audit.core.blocks import Block, Cell, Figure, Fold, Number, Table, Text
from mismatch_audit.core.result import Result
from mismatch_audit.papers.gaps.figures import GAP_NAMES, draw_simulation
from mismatch_audit.papers.gaps.keys import SimulatedGaps, SimulateEntry, SimulateSummary

_KEYS = ("src_to_src", *GAP_NAMES)


def blocks(result: Result[SimulateEntry, SimulateSummary]) -> list[Block]:
    summary, results = result.summary, result.results
    setting = (
        "{classes:,} classes in {dim:,} dimensions; alpha_hard {alpha_hard:g}, alpha_diff {alpha_diff:g}, "
        "sigma {sigma:g}. A model uses the first q coordinates."
    ).format(**result.provenance["options"])
    rows: list[list[Cell]] = [
        [entry["q"], *map(_beside_limit, _figures(entry), _figures(entry["closed_form"]))]
        for entry in results
    ]
    limits = [[entry["q"], *_figures(entry["closed_form"])] for entry in results]
    at_80 = summary["at_80_percent"]
    simulated = f"; the simulation gives {_gaps_text(at_80['simulated'])}" if at_80["simulated"] else ""
    return [
        Text(f"At 80% accuracy the closed form gives {_gaps_text(at_80['closed_form'])}{simulated}."),
        Text(setting, "note"),
        Table("simulation", f"Simulated on {summary['samples']:,} points (closed form)", ["q", *_KEYS], rows),
        Fold(),
        Table("closed_form", "", ["q", *_KEYS], limits, shown=0),
        Figure(
            "simulation",
            "The gaps against accuracy, one point for each q. Lines are the closed form.",
            partial(draw_simulation, result),
            (6.4, 4.2),
        ),
        Text(
            f"The closed form is the limit of large dimension; this draw of the class means is within "
            f"{summary['largest_deviation']:.1f} points of it.",
            "note",
        ),
    ]


def _gaps_text(gaps: SimulatedGaps) -> str:
    return f"hardness {gaps['hardness_gap']:.1f} and difference {gaps['difference_gap']:.1f} points"


def _figures(gaps: SimulatedGaps) -> list[float]:
    return [gaps["src_to_src"], *(gaps[name] for name in GAP_NAMES)]


def _beside_limit(value: float, limit: float) -> Number:
    return Number(value, f"{value:.1f} ({limit:.1f})")
