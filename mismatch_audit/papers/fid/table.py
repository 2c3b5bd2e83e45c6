"""The SVHN paper's Table 1, and its figure."""

from collections.abc import Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING

from mismatch_audit.checks.mismatch import impact_words as consequences
from mismatch_audit.checks.mismatch import words as verdict
from mismatch_audit.checks.mismatch.keys import FidEntry
from mismatch_audit.core.blocks import COLOURS, Block, Cell, Figure, Table, Text, mean_sd, number
from mismatch_audit.core.keys import Provenance
from mismatch_audit.core.naming import (
    dataset_titles,
    pair_title,
    split_names,
)
from mismatch_audit.papers.published.xiao2023 import beside_fid

if TYPE_CHECKING:
    import matplotlib.figure

_MOST_PAIRS = 3  # that the table shows; its files have every pair
_MOST_PANELS = 6  # of the figure; the table has every pair
_IS_NOTES = {
    "probe": "IS uses a linear probe on the features, and is not comparable with published IS.",
    "inception": "IS uses Inception's logits (the classic score), not a classifier trained on the dataset.",
    "resnet18": "IS uses a ResNet-18 trained at 32 px without train′, as the SVHN paper does for SVHN.",
    "densenet121": "IS uses a DenseNet-121 trained at 32 px without train′, as the SVHN paper does for CIFAR-10.",
}


def _titles(entries: Sequence[FidEntry]) -> list[str]:
    datasets = dataset_titles([entry["dataset"] for entry in entries])
    if len(datasets) == 1 and len(entries) > 1:
        return [f"{query} against {reference}" for reference, query in map(split_names, entries)]
    return [pair_title(entry, datasets[entry["dataset"]]) for entry in entries]


def main_table(entries: Sequence[FidEntry], provenance: Provenance) -> list[Block]:
    """Each pair of splits is a column. Below it stands what must be known before a figure is cited."""
    splits = max(len(entry["fid_within"]) for entry in entries)
    title = f"Mean ± sd over {splits} random splits" if splits > 1 else "One random split"
    likelihoods = any(map(consequences.distorts_likelihoods, entries))
    rows = _rows([_column(entry, with_likelihoods=likelihoods) for entry in entries])
    datasets = len({entry["dataset"] for entry in entries})
    shown = max(_MOST_PAIRS, 2 * datasets)
    if len(entries) > shown:
        title += f", for the first {shown} of {len(entries)} pairs of splits"
    table = Table("table", title, ["", *_titles(entries)], rows, columns=1 + shown, hidden=not splits)
    models = dict.fromkeys(entry["is_model"] for entry in entries if entry["is_train"])
    notes = [_IS_NOTES[model] for model in models]
    if not provenance["official_weights"]:
        notes.append("The weights are your own, so the distances are not comparable with published ones.")
    cautions = [Text(" ".join(notes), "note")] if notes and splits else []
    return [table, *cautions, *beside_fid(entries, provenance)]


def further(entries: Sequence[FidEntry]) -> list[Block]:
    """How to read the table, its figure, and each split's values."""
    panels = [(title, entry) for title, entry in zip(_titles(entries), entries, strict=True) if entry["size"]]
    if not (panels := panels[:_MOST_PANELS]):
        return [Text("There are too few images or groups for the table's subsets.", "note")]
    metric = entries[0]["metric"]
    caption = (
        f"{metric} from one subset of train to another, and to a subset of test. A dot is a random split."
    )
    figure = Figure("fid", caption, partial(_draw, panels), (min(9.0, 1.6 + 2.2 * len(panels)), 3.0))
    return [Text(_legend(entries), "note"), _each_split(entries), figure]


def _legend(entries: Sequence[FidEntry]) -> str:
    metric, notes = entries[0]["metric"], []
    if any(split_names(entry) != ("train", "test") for entry in entries):
        notes.append("In a column headed A against B, read A for test and B for train.")
    notes.append(
        f"{metric} is a distance between two sets of images, as a network sees them. Train′ and train″ are disjoint "
        "subsets of train, so their distance is what chance gives at this size: compare the two only with each other."
    )
    if any(entry["is_train"] for entry in entries):
        notes.append("IS, the Inception score, is higher for clearer and more varied classes.")
    if any(entry["label_shift"] for entry in entries):
        notes.append(
            "Total variation is the share of images that would have to change class for the splits to agree."
        )
    if "impact" in entries[0]:
        notes.append("Brackets hold 95% intervals.")
    return " ".join(notes)


def _each_split(entries: Sequence[FidEntry]) -> Table:
    header = [
        "dataset",
        "split",
        "size",
        "fid_within",
        "fid_across",
        "is_train",
        "is_test",
        "reference",
        "query",
    ]
    rows: list[list[Cell]] = []
    for entry in entries:
        columns = (entry["fid_within"], entry["fid_across"], entry["is_train"], entry["is_test"])
        for split in range(len(entry["fid_within"])):
            values = [column[split] if column else None for column in columns]
            rows.append([entry["dataset"], split + 1, entry["size"], *values, *split_names(entry)])
    return Table("fid", "Each split", header, rows, shown=0)


def _column(entry: FidEntry, *, with_likelihoods: bool) -> dict[str, Cell]:
    metric, shift, annotated = entry["metric"], entry["label_shift"], entry.get("annotation_shift")
    if shift and len(shift["classes"]) < 2:  # one class has no proportions
        shift = None
    accuracies = [values for values in (entry["is_accuracy_train"], entry["is_accuracy_test"]) if values]
    metrics: dict[str, Cell] = {}
    for each in entry.get("other_metrics", []):
        metrics[f"{each['label']}(train″, train′)"] = mean_sd(each["within"])
        metrics[f"{each['label']}(train″, test′)"] = mean_sd(each["across"])
    return {
        "images in train / test": f"{entry['n_train']:,} / {entry['n_test']:,}",
        "subset size": entry["size"],
        f"{metric}(train″, train′)": mean_sd(entry["fid_within"]),
        f"{metric}(train″, test′)": mean_sd(entry["fid_across"]),
        "across / within": number(entry["ratio"], ".2f"),
        **metrics,
        "IS(train′)": mean_sd(entry["is_train"]),
        "IS(test′)": mean_sd(entry["is_test"]),
        "IS accuracy, train′ / test′": " / ".join(f"{fmean(values):.1%}" for values in accuracies) or None,
        "images: p": verdict.p_cell(entry["p_value"]),
        "labels: total variation": number(shift["total_variation"], ".1%") if shift else None,
        "labels: p": verdict.p_cell(shift["p_value"]) if shift else None,
        "annotations: p": verdict.p_cell(annotated["p_value"]) if annotated else None,
        **consequences.impact_cells(entry, with_likelihoods=with_likelihoods),
        "verdict": verdict.VERDICTS[entry["mismatch"]],
    }


def _rows(columns: Sequence[Mapping[str, Cell]]) -> list[list[Cell]]:
    """The columns as rows, without the rows that are empty in every column."""
    filled = [name for name in columns[0] if any(column[name] is not None for column in columns)]
    return [[name, *(column[name] for column in columns)] for name in filled]


def _draw(panels: Sequence[tuple[str, FidEntry]], figure: "matplotlib.figure.Figure") -> None:
    for axes, (title, entry) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        for x, values in enumerate((entry["fid_within"], entry["fid_across"])):
            spread = [x + 0.4 * ((i + 0.5) / len(values) - 0.5) for i in range(len(values))]
            axes.bar(x, fmean(values), 0.65, color=COLOURS[x], alpha=0.3)
            axes.plot(spread, values, ("o", "s")[x], color=COLOURS[x], markersize=4, clip_on=False)
        axes.set_xticks([0, 1], ["train″, train′", "train″, test′"])
        shortened = title if len(title) <= 26 else "…" + title[-25:]
        axes.set_title(f"{shortened}\n{verdict.VERDICTS[entry['mismatch']]}")
        axes.set_ylabel(f"{entry['metric']}, subsets of {entry['size']:,}")
        axes.set_ylim(bottom=0)
