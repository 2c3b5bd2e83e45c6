"""The tables and pictures of one set of samples."""

from collections.abc import Sequence
from typing import cast

from mismatch_audit.checks.copies.words import transform_text
from mismatch_audit.checks.mismatch.words import p_cell
from mismatch_audit.core.blocks import Block, Cell, Gallery, Number, Table, Text, Tile, number
from mismatch_audit.core.keys import NamedImage, ShownImage
from mismatch_audit.core.naming import best_picture, image_caption, image_name
from mismatch_audit.evaluate.samples.findings import side_names
from mismatch_audit.evaluate.samples.keys import ClosePair, SamplesEntry, SamplesSummary
from mismatch_audit.stats.metrics import METRICS
from mismatch_audit.stats.metrics.protocols import PROTOCOLS

_CLASSES_SHOWN = 10


def label_of(entry: SamplesEntry, name: str) -> str:
    return entry["metric"] if name == "fid" else "IS" if name == "inception_score" else METRICS[name].label


def figures(entry: SamplesEntry, summary: SamplesSummary, title: str, suffix: str) -> list[Block]:
    return [_metrics(entry, summary, title, suffix), *_protocol(entry, suffix)] if entry["metrics"] else []


def evidence(entry: SamplesEntry, summary: SamplesSummary, suffix: str) -> list[Block]:
    train = side_names(summary)[0]
    return [
        *_gallery(
            f"worst{suffix}",
            f"The worst samples: those farthest from any {train} image.",
            entry.get("worst", []),
        ),
        *_gallery(
            f"unreached{suffix}",
            f"The {train} images that no sample reaches, the most remote first.",
            entry.get("unreached", []),
        ),
        *_class_shares(entry, train, suffix),
        *_classes(entry, suffix),
        *_properties(entry, train, suffix),
        *_nearness(entry, train),
        *_pairs(entry, train, suffix),
        *_held_out(entry, suffix),
    ]


def _cell(mean: float | None, sd: float | None, spec: str) -> Number | None:
    return None if mean is None else Number(mean, f"{mean:{spec}}" + ("" if sd is None else f" ± {sd:.2g}"))


def _metrics(entry: SamplesEntry, summary: SamplesSummary, title: str, suffix: str) -> Table:
    reference, query = side_names(summary)
    rows: list[list[Cell]] = [
        [
            label_of(entry, name),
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
    header = ["class", "size", *(label_of(entry, name) for name in entry["metrics"])]
    title = "By class, against train, with the floor in brackets; the largest KID first"
    return [Table(f"classes{suffix}", title, header, rows, _CLASSES_SHOWN)] if rows else []


def _protocol(entry: SamplesEntry, suffix: str) -> list[Table]:
    if not (found := entry.get("protocol")):
        return []
    protocol = PROTOCOLS[found["name"]]
    own, floor = cast(dict[str, float], found), cast(dict[str, float], found["floor"] or {})
    rows: list[list[Cell]] = [
        [name, number(own[name], ".3f"), number(floor.get(name), ".3f")] for name in protocol.figures
    ]
    sizes = f"{found['n_real']:,} real images and {found['n_samples']:,} samples"
    title = f"By {protocol.title}'s protocol: k = {found['k']}, {sizes}"
    return [Table(f"protocol{suffix}", title, ["", "samples", "floor"], rows, columns=3 if floor else 2)]


def _gallery(name: str, caption: str, images: Sequence[ShownImage | NamedImage]) -> list[Gallery]:
    shown = [cast(ShownImage, each) for each in images if "thumbnail" in each]
    tiles = [Tile([best_picture(each)], image_caption(each)) for each in shown]
    return [Gallery(name, caption, tiles)] if tiles else []


def _class_shares(entry: SamplesEntry, train: str, suffix: str) -> list[Table]:
    shares = sorted(entry.get("class_shares", []), key=lambda each: each["samples"] / each["train"])
    rows: list[list[Cell]] = [
        [each["name"], number(each["train"], ".1%"), number(each["samples"], ".1%"), p_cell(each["p_value"])]
        for each in shares
    ]
    title = f"Each class's share, by {entry.get('classes_from')}; the rarest for its size first"
    if entry.get("classes_from") == "predictions":
        title += ". These are rough where samples look unlike real images"
    return (
        [Table(f"class_shares{suffix}", title, ["class", train, "samples", "p"], rows, _CLASSES_SHOWN)]
        if rows
        else []
    )


def _properties(entry: SamplesEntry, train: str, suffix: str) -> list[Table]:
    rows: list[list[Cell]] = [
        [each["name"], each["wording"], number(each["effect"], "+.2f"), p_cell(each["p_value"])]
        for each in entry.get("properties", [])
        if each["significant"]
    ]
    title = f"The properties that differ. An effect of +1 means that every sample has more than every {train} image"
    return [Table(f"properties{suffix}", title, ["property", "samples", "effect", "p"], rows)] if rows else []


def _nearness(entry: SamplesEntry, train: str) -> list[Text]:
    if (near := entry["nearness"]) is None:
        return []
    text = (
        f"A sample is nearer to {train} than a held-out real image is in {near['share_nearer']:.0%} of comparisons, "
        "where 50% is even."
    )
    return [Text(text, "note")]


def _pairs(entry: SamplesEntry, train: str, suffix: str) -> list[Block]:
    def tile(pair: ClosePair) -> Tile:
        kind = (
            f"copy, {pair['similarity']:.3f} {transform_text(pair['transform'])}"
            if pair["copy"]
            else "not a copy"
        )
        names = f"{image_name(pair['sample'])}\n{image_name(pair['train'])}"
        return Tile([best_picture(pair["sample"]), best_picture(pair["train"])], f"{kind.strip()}\n{names}")

    if entry["copied_share"] is None:
        return []
    caption = f"The closest pairs: a sample, and on its right the {train} image. Copies come first."
    rows: list[list[Cell]] = [
        [
            copy["index"],
            copy["path"],
            copy["train_index"],
            copy["train_path"],
            copy["similarity"],
            copy.get("exact"),
        ]
        for copy in entry["copies"]
    ]
    header = ["index", "path", "train_index", "train_path", "similarity", "exact"]
    tiles = list(map(tile, entry["closest"]))
    return [
        *([Gallery(f"closest{suffix}", caption, tiles)] if tiles else []),
        Table(f"copies{suffix}", "Copies", header, rows, shown=0),
    ]


def _held_out(entry: SamplesEntry, suffix: str) -> list[Table]:
    rows: list[list[Cell]] = [
        [
            each["index"],
            each["path"],
            each["of"]["split"],
            each["of"]["index"],
            each["of"]["path"],
            each["similarity"],
            each["exact"],
        ]
        for each in entry.get("held_out_copies", [])
    ]
    header = ["index", "path", "split", "real_index", "real_path", "similarity", "exact"]
    return (
        [Table(f"held_out_copies{suffix}", "Copies of held-out images", header, rows, shown=0)]
        if rows
        else []
    )
