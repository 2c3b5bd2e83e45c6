"""The page of `audit samples`: memorisation first, then each figure beside its floor."""

from collections.abc import Mapping
from typing import Any

from mismatch_audit.checks.copies.words import transform_text
from mismatch_audit.checks.mismatch import words as verdict
from mismatch_audit.core.blocks import Block, Cell, Fold, Gallery, Number, Table, Text, Tile, number
from mismatch_audit.core.naming import (
    best_picture,
    dataset_titles,
    image_name,
    numbered_suffix,
    opening_lines,
    split_names,
    what_was_read,
)
from mismatch_audit.core.result import Result
from mismatch_audit.core.suggest import DATA_OPTIONS, FEATURE_OPTIONS, suggest
from mismatch_audit.data.names import UNSPLIT
from mismatch_audit.evaluate.samples.keys import ClosePair, SamplesEntry, SamplesSummary
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.words import short_name
from mismatch_audit.stats.metrics import METRICS

_CLASSES_SHOWN = 10
_LEAKY = 0.05  # a floor of copies over this can hide memorisation
_USUAL_SAMPLES = 50_000


def blocks(result: Result[SamplesEntry, SamplesSummary]) -> list[Block]:
    summary, options = result.summary, result.provenance["options"]
    titles = dataset_titles([entry["samples"] for entry in result.results])
    top: list[Block] = [*opening_lines(summary)]
    below: list[Block] = []
    for place, entry in enumerate(result.results):
        title, suffix = titles[entry["samples"]], numbered_suffix(place)
        top += [*what_was_read(entry, title), *_copying(entry, summary, title), _distance(entry, title)]
        top += [Text(note, "warning") for note in entry["notes"]]
        below += [Text(title, "heading"), _nearness(entry, summary), *_classes(entry, suffix)]
        below += _pairs(entry, summary, suffix)
    told, differences = _differences(result, titles)
    top += [*_on_the_splits(summary, options), *told]
    for place, entry in enumerate(result.results):
        top.append(_metrics(entry, summary, titles[entry["samples"]], numbered_suffix(place)))
    if result.results[0]["metric"] != "FID" or not result.provenance["official_weights"]:
        top.append(
            Text(
                "The network is not the official Inception, so no figure compares with a published one.",
                "note",
            )
        )
    return [*top, Fold(), Text(_legend(result.results[0]), "note"), *differences, *below]


def _names(summary: SamplesSummary) -> tuple[str, str]:
    """The reference and the query. A dataset with no splits is called train, since the model was trained on it."""
    reference, query = split_names(summary)
    return "train" if reference == UNSPLIT else reference, query


def _label(entry: SamplesEntry, name: str) -> str:
    return entry["metric"] if name == "fid" else METRICS[name].label


def _copying(entry: SamplesEntry, summary: SamplesSummary, title: str) -> list[Text]:
    reference, query = _names(summary)
    held_out = f"{query} images" if summary["n_test"] else f"{reference} images among the rest"
    shares = (
        f"{entry['copied_share']:.1%} of {entry['n_samples']:,} samples are copies of {reference} images, against "
        f"{entry['copied_share_floor']:.1%} of {held_out} ({verdict.p_clause(entry['copied_p_value'])})"
    )
    leaky, near = entry["copied_share_floor"] > _LEAKY, entry["nearness"]
    if entry["memorised"]:
        found = [Text(f"{title}: memorised. {shares}. Copies improve every figure below.", "finding")]
    elif leaky:
        text = (
            f"{title}: memorisation cannot be ruled out. {shares}. So many real copies would hide a model's."
        )
        found = [Text(text, "warning")]
    else:
        found = [
            Text(f"{title}: no excess of copies was found. {shares}.", "plain" if near["nearer"] else "clear")
        ]
    if near["nearer"]:
        text = (
            f"{title}: samples lie nearer to {reference} than {held_out} do ({verdict.p_clause(near['p_value'])}). "
            "Copying does that, and so do bland or truncated samples."
        )
        found.append(Text(text, "warning"))
    return found


def _nearness(entry: SamplesEntry, summary: SamplesSummary) -> Text:
    text = (
        f"A sample is nearer to {_names(summary)[0]} than a held-out real image is in "
        f"{entry['nearness']['share_nearer']:.0%} of comparisons, where 50% is even."
    )
    return Text(text, "note")


def _distance(entry: SamplesEntry, title: str) -> Text:
    figures = entry["metrics"]["fid"]
    times = f"{figures['train'] / figures['floor']:.2f} times" if figures["floor"] > 0 else "above"
    text = (
        f"{title}: {entry['metric']} is {entry['fid']:.3f} against all of train. At {entry['size']:,} images a side "
        f"it is {figures['train']:.3f}, {times} the {figures['floor']:.3f} that real images get."
    )
    if entry["metric"] == "FID" and entry["n_samples"] < _USUAL_SAMPLES:
        text += f" Published FIDs mostly use {_USUAL_SAMPLES:,} samples, and fewer give a higher one."
    return Text(text)


def _on_the_splits(summary: SamplesSummary, options: Mapping[str, Any]) -> list[Text]:
    if (found := summary["verdict"]) is None or not found["mismatch"]:
        return []
    reference, query = _names(summary)
    text = (
        f"{short_name(summary['dataset'])} has a mismatch: {', and '.join(verdict.causes(found))}. That distorts "
        f"every figure against {query}, since even a perfect model of {reference} would miss their floors, and makes "
        f"samples seem nearer to {reference}. The figures against {reference} stand."
    )
    command = suggest("explain", summary["dataset"], options, DATA_OPTIONS + FEATURE_OPTIONS)
    return [Text(text, "finding"), Text("See how the splits differ:"), command]


def _differences(
    result: Result[SamplesEntry, SamplesSummary], titles: Mapping[str, str]
) -> tuple[list[Block], list[Block]]:
    """In words, and as a table."""
    found, entry = result.summary["differences"], result.results[0]
    page: list[Block] = []
    for first, second in dict.fromkeys((each["first"], each["second"]) for each in found):
        own = [each for each in found if (each["first"], each["second"]) == (first, second)]
        real = [
            f"{'higher' if each['difference'] > 0 else 'lower'} {_label(entry, each['metric'])}"
            for each in own
            if each["exceeds_noise"]
        ]
        if own[0]["p_value"] is None:
            text = "there are too few images to tell a difference from noise"
        elif real:
            text = f"beyond the noise, the first has {listing(real)}"
        else:
            text = "no difference exceeds the noise"
        page.append(Text(f"{titles[first]} against {titles[second]}: {text}."))
    rows: list[list[Cell]] = [
        [
            titles[each["first"]],
            titles[each["second"]],
            _label(entry, each["metric"]),
            number(each["difference"], "+.3g"),
            verdict.p_cell(each["p_value"]),
            each["exceeds_noise"],
        ]
        for each in found
    ]
    header = ["first", "second", "figure", "first − second", "p", "beyond the noise"]
    return page, [Table("differences", "Differences, against train", header, rows)] if rows else []


def _cell(mean: float | None, sd: float | None, spec: str) -> Number | None:
    return None if mean is None else Number(mean, f"{mean:{spec}}" + ("" if sd is None else f" ± {sd:.2g}"))


def _metrics(entry: SamplesEntry, summary: SamplesSummary, title: str, suffix: str) -> Table:
    reference, query = _names(summary)
    rows: list[list[Cell]] = [
        [
            _label(entry, name),
            _cell(each["train"], each["train_sd"], METRICS[name].spec),
            _cell(each["test"], each["test_sd"], METRICS[name].spec),
            _cell(each["floor"], each["floor_sd"], METRICS[name].spec),
        ]
        for name, each in entry["metrics"].items()
    ]
    if score := entry["inception_score"]:
        label = "IS" if score["model"] == "inception" else "IS, by a linear probe"
        rows.append([label, _cell(score["samples"], score["sd"], ".3f"), None, number(score["floor"], ".3f")])
    header = ["", f"against {reference}", f"against {query}", f"floor: real {reference} images"]
    return Table(
        f"metrics{suffix}", f"{title}: mean ± sd over random subsets of {entry['size']:,}", header, rows
    )


def _classes(entry: SamplesEntry, suffix: str) -> list[Table]:
    classes = sorted(
        entry["classes"], key=lambda c: c["metrics"]["kid"]["floor"] - c["metrics"]["kid"]["train"]
    )
    rows: list[list[Cell]] = []
    for each in classes:
        cells = [
            Number(own["train"], f"{own['train']:.3g} ({own['floor']:.3g})")
            for own in each["metrics"].values()
        ]
        rows.append([each["name"], each["size"], *cells])
    header = ["class", "size", *(_label(entry, name) for name in entry["metrics"])]
    title = "By class, against train, with the floor in brackets; the largest KID first"
    return [Table(f"classes{suffix}", title, header, rows, _CLASSES_SHOWN)] if rows else []


def _pairs(entry: SamplesEntry, summary: SamplesSummary, suffix: str) -> list[Block]:
    def tile(pair: ClosePair) -> Tile:
        kind = (
            f"copy, {pair['similarity']:.3f} {transform_text(pair['transform'])}"
            if pair["copy"]
            else "not a copy"
        )
        names = f"{image_name(pair['sample'])}\n{image_name(pair['train'])}"
        return Tile([best_picture(pair["sample"]), best_picture(pair["train"])], f"{kind.strip()}\n{names}")

    caption = (
        f"The closest pairs: a sample, and on its right the {_names(summary)[0]} image. Copies come first."
    )
    rows: list[list[Cell]] = [
        [copy["index"], copy["path"], copy["train_index"], copy["train_path"], copy["similarity"]]
        for copy in entry["copies"]
    ]
    header = ["index", "path", "train_index", "train_path", "similarity"]
    return [
        Gallery(f"closest{suffix}", caption, list(map(tile, entry["closest"]))),
        Table(f"copies{suffix}", "Copies", header, rows, shown=0),
    ]


def _legend(entry: SamplesEntry) -> str:
    terms = "; ".join(f"{_label(entry, name)} is {METRICS[name].meaning}" for name in entry["metrics"])
    return f"{terms}. The floor is what other real train images get in the place of the samples."
