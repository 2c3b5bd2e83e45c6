"""The SVHN paper's Table 1, its figure, and the verdict."""

from collections.abc import Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Any

from mismatch_audit.checks.mismatch import impact_words as consequences
from mismatch_audit.checks.mismatch import words as verdict
from mismatch_audit.checks.mismatch.keys import FidEntry
from mismatch_audit.core.blocks import COLOURS, Block, Cell, Figure, Table, Text, mean_sd, number
from mismatch_audit.core.keys import NoSummary, Provenance
from mismatch_audit.core.naming import (
    dataset_titles,
    numbered_suffix,
    pair_title,
    pairs_of,
    split_names,
    what_was_read,
)
from mismatch_audit.core.result import Result
from mismatch_audit.runtime.words import counted

if TYPE_CHECKING:
    import matplotlib.figure

_MOST_PANELS = 6  # of the figure; the table has every pair
_SHARES_SHOWN = 6
_IS_NOTES = {
    "probe": "IS uses a linear probe on the features, and is not comparable with published IS.",
    "inception": "IS uses Inception's logits (the classic score), not a classifier trained on the dataset.",
    "resnet18": "IS uses a ResNet-18 trained at 32 px without train′, as in the SVHN paper.",
    "densenet121": "IS uses a DenseNet-121 trained at 32 px without train′, as in the SVHN paper.",
}


def blocks(result: Result[FidEntry, NoSummary]) -> list[Block]:
    options = result.provenance["options"]
    titles = dataset_titles([entry["dataset"] for entry in result.results])
    pairs = [pair for entry in result.results for pair in pairs_of(entry)]
    found = evidence(pairs, result.provenance)
    for entry in result.results:
        found += [*what_was_read(entry, titles[entry["dataset"]]), *verdict.cautions(pairs_of(entry))]
    found += filter(None, (consequences.outlier_text(pair, titles[pair["dataset"]]) for pair in pairs))
    found += [sentence(pair, options, titles[pair["dataset"]]) for pair in pairs]
    reservations = (
        text for entry in result.results for text in verdict.reservations(pairs_of(entry), options)
    )
    found += dict.fromkeys(reservations)  # each once, however many datasets it applies to
    return [*found, *verdict.next_steps(pairs, options)]


def sentence(entry: FidEntry, options: Mapping[str, Any], dataset: str | None = None) -> Text:
    effect = consequences.impact_text(entry)
    if not effect and entry["ratio"] is not None:
        effect = (
            f"{entry['metric']} across the splits is {entry['ratio']:.2f} times that within "
            f"{split_names(entry)[0]}."
        )
    return verdict.sentence(entry, options, effect, dataset)


def evidence(entries: Sequence[FidEntry], provenance: Provenance) -> list[Block]:
    """The table, the figure and how to read them. Each pair of splits is a column."""
    metric, splits = entries[0]["metric"], len(entries[0]["fid_within"])
    datasets = dataset_titles([entry["dataset"] for entry in entries])
    titles = [pair_title(entry, datasets[entry["dataset"]]) for entry in entries]
    if len(datasets) == 1 and len(entries) > 1:
        titles = [f"{query} against {reference}" for reference, query in map(split_names, entries)]
    panels = [(title, entry) for title, entry in zip(titles, entries, strict=True) if entry["size"]]
    panels = panels[:_MOST_PANELS]
    found: list[Block] = [
        Table(
            "table",
            f"Mean ± sd over {counted(splits, 'random split')}" if splits > 1 else "One random split",
            ["", *titles],
            _rows([_column(entry) for entry in entries]),
        ),
        Text(_legend(entries, provenance), "note"),
    ]
    for place, (entry, title) in enumerate(zip(entries, titles, strict=True)):
        found += _annotations(entry, title, numbered_suffix(place))
    found += [
        _each_split(entries),
        Figure(
            "fid",
            f"{metric} from one subset of train to another, and to a subset of test. A dot is a random split.",
            partial(_draw, panels),
            (min(9.0, 1.6 + 2.2 * len(panels)), 3.0),
        ),
    ]
    for place, entry in enumerate(entries):
        found += consequences.galleries(entry, numbered_suffix(place))
    return found


def _legend(entries: Sequence[FidEntry], provenance: Provenance) -> str:
    metric = entries[0]["metric"]
    notes = [
        _IS_NOTES[model] for model in dict.fromkeys(entry["is_model"] for entry in entries) if model != "none"
    ]
    if any(split_names(entry) != ("train", "test") for entry in entries):
        notes.insert(0, "In a column headed A against B, read A for test and B for train.")
    if not provenance["official_weights"]:
        notes.append("The weights are your own, so the distances are not comparable with published ones.")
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


def _annotations(entry: FidEntry, title: str, suffix: str) -> list[Table]:
    if not (shift := entry.get("annotation_shift")) or not shift["shares"]:
        return []
    rows: list[list[Cell]] = [
        [
            share["name"],
            *(number(value, ".1%") for value in (share["train"], share["test"], share["lower_bound"])),
        ]
        for share in shift["shares"]
    ]
    header = ["share of", *split_names(entry), "differ by at least"]
    heading = f"Annotations, the largest differences first: {title}"
    return [Table(f"annotations{suffix}", heading, header, rows, _SHARES_SHOWN)]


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


def _column(entry: FidEntry) -> dict[str, Cell]:
    metric, shift, annotated = entry["metric"], entry["label_shift"], entry.get("annotation_shift")
    accuracies = [values for values in (entry["is_accuracy_train"], entry["is_accuracy_test"]) if values]
    further: dict[str, Cell] = {}
    for each in entry.get("other_metrics", []):
        further[f"{each['label']}(train″, train′)"] = mean_sd(each["within"])
        further[f"{each['label']}(train″, test′)"] = mean_sd(each["across"])
    return {
        "images in train / test": f"{entry['n_train']:,} / {entry['n_test']:,}",
        "subset size": entry["size"],
        f"{metric}(train″, train′)": mean_sd(entry["fid_within"]),
        f"{metric}(train″, test′)": mean_sd(entry["fid_across"]),
        "across / within": number(entry["ratio"], ".2f"),
        **further,
        "IS(train′)": mean_sd(entry["is_train"]),
        "IS(test′)": mean_sd(entry["is_test"]),
        "IS accuracy, train′ / test′": " / ".join(f"{fmean(values):.1%}" for values in accuracies) or None,
        "images: p": verdict.p_cell(entry["p_value"]),
        "labels: total variation": number(shift["total_variation"], ".1%") if shift else None,
        "labels: p": verdict.p_cell(shift["p_value"]) if shift else None,
        "annotations: p": verdict.p_cell(annotated["p_value"]) if annotated else None,
        **consequences.impact_cells(entry),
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
