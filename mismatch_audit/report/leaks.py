"""Counts, pairs and contact sheets of copies."""

from collections.abc import Mapping, Sequence
from typing import Any

from mismatch_audit.audits.result import Result
from mismatch_audit.report.blocks import Block, Cell, Gallery, Table, Text, Tile, counted, number
from mismatch_audit.report.commands import suggest
from mismatch_audit.report.verdict import Entry

_PAIRS_SHOWN = 10
_SUSPICIOUS_SHARE = 0.1  # of test images that are near copies


def blocks(result: Result) -> list[Block]:
    [entry], options = result.results, result.provenance["options"]
    found = [*evidence(entry), *(Text(note, "warning") for note in entry["notes"]), *sentences(entry)]
    if clean := entry["clean"]:
        found.append(Text(f"Wrote {clean['output']}, without {counted(clean['removed'], 'leaked image')}."))
    else:
        found += next_steps(entry, options)
    return found


def evidence(entry: Entry) -> list[Block]:
    searches = {"leaks": ("test in train", entry["pairs"])} if entry["n_train"] else {}
    for side in ("train", "test")[not entry["n_train"] :]:
        searches[f"duplicates_{side}"] = (f"within {side}", entry["duplicates"][side])
    for place, (name, pairs) in enumerate(entry["against"].items(), 1):
        searches[f"against_{place}"] = (f"in {name}", pairs)
    rows: list[list[Cell]] = [
        [
            title,
            len(pairs),
            *(sum(pair["exact"] == kind for pair in pairs) for kind in (True, False)),
            sum(pair["conflict"] for pair in pairs),
        ]
        for title, pairs in searches.values()
    ]
    header = ["copies", "images", "exact", "near", "conflicting labels"]
    found: list[Block] = [
        Table("copies", f"{entry['dataset']}: copies at SSIM over {entry['ssim']:g}", header, rows)
    ]
    if entry["pairs"]:
        found.append(_closest(entry["pairs"]))
    for name, (title, pairs) in searches.items():
        if pairs:
            found.append(Table(name, title, list(pairs[0]), [list(pair.values()) for pair in pairs], shown=0))
            tiles = [Tile(example["images"], _caption(example)) for example in entry["examples"][name]]
            caption = (
                f"Copies ({title}): {len(tiles)} of {len(pairs):,}, spread from the most alike to the least."
            )
            found.append(Gallery(name, caption, tiles))
    return found


def _closest(pairs: Sequence[Entry]) -> Table:
    def image(pair: Entry, side: str) -> str:
        label = pair[f"{side}_label"]
        return (pair[f"{side}_path"] or f"row {pair[f'{side}_index']}") + (f" ({label})" if label else "")

    rows: list[list[Cell]] = [
        [image(pair, "test"), image(pair, "train"), "exact" if pair["exact"] else number(pair["ssim"], ".3f")]
        for pair in sorted(pairs, key=lambda pair: (not pair["conflict"], -pair["ssim"]))
    ]
    return Table(
        "pairs", "Leaked test images, conflicting labels first", ["test", "train", "SSIM"], rows, _PAIRS_SHOWN
    )


def _caption(example: Entry) -> str:
    likeness = "exact" if example["exact"] else f"{example['ssim']:.3f}"
    labels = " ≠ ".join(dict.fromkeys(label for label in example["labels"] if label))
    return f"{example['indices'][0]}, {example['indices'][1]}: {likeness}\n{labels}"


def sentences(entry: Entry) -> list[Text]:
    found, name, leaked = [], entry["dataset"], len(entry["pairs"])
    if leaked:
        found.append(
            Text(
                f"{name}: {leaked:,} of {entry['n_test']:,} test images ({leaked / entry['n_test']:.2%}) "
                f"{'is a copy' if leaked == 1 else 'are copies'} of a train image: "
                f"{entry['n_exact']:,} exact, {entry['n_near']:,} near (SSIM over {entry['ssim']:g}).",
                "finding",
            )
        )
        if entry["n_near"] > _SUSPICIOUS_SHARE * entry["n_test"]:
            advice = (
                "So many near matches can mean plain images, such as digits, that SSIM cannot tell apart. "
                "Check the pairs, and try a higher --ssim; --ssim 1 counts exact copies only."
            )
            found.append(Text(advice, "warning"))
    elif entry["n_train"]:
        found.append(Text(f"{name}: no test image was found to be a copy of a train image.", "clear"))
    for other, pairs in entry["against"].items():
        found.append(
            Text(f"{name}: {counted(len(pairs), 'image')} found in {other}.", "finding" if pairs else "clear")
        )
    return found


def next_steps(entry: Entry, options: Mapping[str, Any]) -> list[Text]:
    if not entry["pairs"] and not any(entry["against"].values()):
        return []
    against = [word for name in entry["against"] for word in ("--against", name)]
    carried = ("data_dir", "skip_unreadable", "ssim")
    return [
        Text(
            "Look at the contact sheet that -o writes, since plain images can be alike by chance. To drop the copies:"
        ),
        suggest("leaks", entry["dataset"], options, carried, *against, "--write-clean", "clean"),
    ]
