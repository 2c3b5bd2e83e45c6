"""The SVHN paper's Table 1, its figure, and the verdict."""

from collections.abc import Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Any

from mismatch_audit.audits.result import Result
from mismatch_audit.report import verdict
from mismatch_audit.report.blocks import (
    COLOURS,
    Block,
    Cell,
    Figure,
    Table,
    Text,
    counted,
    mean_sd,
    number,
)
from mismatch_audit.report.verdict import Entry

if TYPE_CHECKING:
    import matplotlib.figure

_IS_NOTES = {
    "probe": "IS uses a linear probe on the features, and is not comparable with published IS.",
    "inception": "IS uses Inception's logits (the classic score), not a classifier trained on the dataset.",
    "resnet18": "IS uses a ResNet-18 trained at 32 px without train′, as in the SVHN paper.",
    "densenet121": "IS uses a DenseNet-121 trained at 32 px without train′, as in the SVHN paper.",
}


def blocks(result: Result) -> list[Block]:
    options, entries = result.provenance["options"], result.results
    found = evidence(entries, result.provenance)
    for entry in entries:
        found += verdict.cautions(entry)
    found += [verdict.sentence(entry, options) for entry in entries]
    worst = max(entries, key=lambda entry: (bool(entry["mismatch"]), not entry["grouped"]))
    return [*found, *verdict.independence(worst), *verdict.next_steps(worst, options)]


def evidence(entries: Sequence[Entry], provenance: Mapping[str, Any]) -> list[Block]:
    """The table, the figure and how to read them."""
    metric, splits = entries[0]["metric"], len(entries[0]["fid_within"])
    notes = [
        _IS_NOTES[model] for model in dict.fromkeys(entry["is_model"] for entry in entries) if model != "none"
    ]
    if not provenance["official_weights"]:
        notes.append("The weights are your own, so the distances are not comparable with published ones.")
    notes.append(f"{metric} depends on the subset size: compare the two distances only with each other.")
    keys = ("fid_within", "fid_across", "is_train", "is_test")
    per_split = [
        [entry["dataset"], split + 1, entry["size"], *(entry[key] and entry[key][split] for key in keys)]
        for entry in entries
        for split in range(splits)
    ]
    return [
        Table(
            "table",
            f"Mean ± sd over {counted(splits, 'random split')}" if splits > 1 else "One random split",
            ["", *(entry["dataset"] for entry in entries)],
            _rows(entries, metric),
        ),
        Text(" ".join(notes), "note"),
        Table("fid", "Each split", ["dataset", "split", "size", *keys], per_split, shown=0),
        Figure(
            "fid",
            f"{metric} from one subset of train to another, and to a subset of test. A dot is a random split.",
            partial(_draw, entries),
            (min(9.0, 1.6 + 2.2 * len(entries)), 3.0),
        ),
    ]


def _rows(entries: Sequence[Entry], metric: str) -> list[list[Cell]]:
    def column(entry: Entry) -> dict[str, Cell]:
        shift, accuracies = (
            entry["label_shift"] or {},
            (entry["is_accuracy_train"], entry["is_accuracy_test"]),
        )
        return {
            "images in train / test": f"{entry['n_train']:,} / {entry['n_test']:,}",
            "subset size": entry["size"],
            f"{metric}(train″, train′)": mean_sd(entry["fid_within"]),
            f"{metric}(train″, test′)": mean_sd(entry["fid_across"]),
            "across / within": number(entry["ratio"], ".2f"),
            "IS(train′)": mean_sd(entry["is_train"]),
            "IS(test′)": mean_sd(entry["is_test"]),
            "IS accuracy, train′ / test′": accuracies[0]
            and " / ".join(f"{fmean(a):.1%}" for a in accuracies),
            "images: p": verdict.p_cell(entry["p_value"]),
            "labels: total variation": number(shift.get("total_variation"), ".1%"),
            "labels: p": verdict.p_cell(shift.get("p_value")),
            "verdict": verdict.VERDICTS[entry["mismatch"]],
        }

    columns = [column(entry) for entry in entries]
    return [
        [name, *(c[name] for c in columns)]
        for name in columns[0]
        if any(c[name] is not None for c in columns)
    ]


def _draw(entries: Sequence[Entry], figure: "matplotlib.figure.Figure") -> None:
    for axes, entry in zip(figure.subplots(1, len(entries), squeeze=False)[0], entries, strict=True):
        for x, key in enumerate(("fid_within", "fid_across")):
            values = entry[key]
            spread = [x + 0.4 * ((i + 0.5) / len(values) - 0.5) for i in range(len(values))]
            axes.bar(x, fmean(values), 0.65, color=COLOURS[x], alpha=0.3)
            axes.plot(spread, values, "os"[x], color=COLOURS[x], markersize=4, clip_on=False)
        name = entry["dataset"]
        axes.set_xticks([0, 1], ["train″, train′", "train″, test′"])
        axes.set_title(
            f"{name if len(name) <= 26 else '…' + name[-25:]}\n{verdict.VERDICTS[entry['mismatch']]}"
        )
        axes.set_ylabel(f"{entry['metric']}, subsets of {entry['size']:,}")
        axes.set_ylim(bottom=0)
