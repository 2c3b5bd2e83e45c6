"""The published figures of the SVHN paper (Xiao, Zenn and Bamler 2023), beside `fid`, `bpd` and `classifier`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mismatch_audit.checks.mismatch.keys import FidEntry
from mismatch_audit.core.blocks import Block, mean_sd, number
from mismatch_audit.core.keys import PairKeys, Provenance
from mismatch_audit.core.naming import split_names
from mismatch_audit.core.result import Result
from mismatch_audit.papers.published.beside import (
    Compared,
    beside,
    differs,
    official_name,
    training_differences,
)
from mismatch_audit.runtime.words import short_name

if TYPE_CHECKING:
    from mismatch_audit.papers.variant_keys import BpdEntry, ClassifierEntry, VariantSummary

PAPER = "Xiao et al. 2023"
SUBSET_SIZE, SPLITS, SEEDS = 10_000, 5, 5
# Mean and sd of FID(train″, train′), FID(train″, test′), IS(train′) and IS(test′).
TABLE_1 = {
    "svhn": ((3.309, 0.029), (16.687, 0.325), (8.507, 0.114), (8.142, 0.501)),
    "svhn-remix": ((3.334, 0.018), (3.326, 0.015), (8.348, 0.568), (8.269, 0.549)),
    "cifar10": ((5.196, 0.040), (5.206, 0.031), (7.700, 0.043), (7.692, 0.023)),
}
IS_MODELS = {"svhn": "resnet18", "svhn-remix": "resnet18", "cifar10": "densenet121"}  # Appendix B
# Train and test at the end of the curves of Figure 2, read by eye to about 0.01.
FIGURE_2_BPD = {
    "vdm": {"svhn": (1.64, 1.43), "svhn-remix": (1.59, 1.60)},
    "vae-resnet": {"svhn": (4.27, 4.15), "svhn-remix": (4.22, 4.28)},
    "vae": {"svhn": (4.67, 4.69), "svhn-remix": (4.65, 4.74)},
}
FIGURE_2_LOSS = {"svhn": (0.0, 0.23), "svhn-remix": (0.0, 0.23)}
_OWN_DRAW = "a remix drawn here, not the authors' files"


def beside_fid(entries: Sequence[FidEntry], provenance: Provenance) -> list[Block]:
    compared, differences = [], []
    for entry in entries:
        if (name := _name_in_paper(entry)) not in TABLE_1 or not entry["fid_within"]:
            continue
        measured = (entry["fid_within"], entry["fid_across"], entry["is_train"], entry["is_test"])
        published = [f"{mean:.3f} ± {sd:.3f}" for mean, sd in TABLE_1[name]]
        compared.append(Compared(short_name(entry["dataset"]), list(map(mean_sd, measured)), published, name))
        differences += [
            differs(entry["metric"], "FID"),
            None if provenance["official_weights"] else "your own weights",
            differs(entry["size"], SUBSET_SIZE, "subsets of {}"),
            differs(len(entry["fid_within"]), SPLITS, "--splits {}"),
            differs(entry["is_model"], IS_MODELS[name], "IS by {}") if entry["is_train"] else None,
            "subsets that keep groups apart" if provenance["options"].get("groups") else None,
            _OWN_DRAW if name == "svhn-remix" else None,
        ]
    if compared and provenance["options"]["extractor"] == "inception":
        differences.append(differs(provenance.get("resolution") or 299, 299, "--resolution {}"))
    columns = ["train″, train′", "train″, test′", "IS(train′)", "IS(test′)"]
    return beside(f"Table 1 of {PAPER}", columns, compared, differences)


def beside_bpd(result: "Result[BpdEntry, VariantSummary]") -> list[Block]:
    options, compared = result.provenance["options"], []
    for entry in result.results:
        published = FIGURE_2_BPD.get(entry["model"], {}).get(
            _variant_in_paper(result.summary, entry["variant"])
        )
        if published and entry["curve"][-1]["images_seen"]:  # a file of the user's scores may be called vdm
            measured = (entry["train_bpd"], entry["test_bpd"])
            compared.append(_train_and_test(f"{entry['model']}, {entry['variant']}", measured, published))
    differences = _differences(result)
    if any(each.subject.startswith("vae") for each in compared):
        differences.append("the VAEs' widths and optimiser are ours, as it gives none")
    if options.get("learn_schedule"):
        differences.append("a learnt noise schedule")
    return beside(f"Figure 2 of {PAPER}, read by eye", ["train BPD", "test BPD"], compared, differences)


def beside_classifier(result: "Result[ClassifierEntry, VariantSummary]") -> list[Block]:
    compared, differences = [], _differences(result)
    for entry in result.results:
        if published := FIGURE_2_LOSS.get(_variant_in_paper(result.summary, entry["variant"])):
            measured = (entry["train_loss"], entry["test_loss"])
            subject = f"{entry['model']}, {entry['variant']}"
            compared.append(_train_and_test(subject, measured, published, f"resnet18, {entry['variant']}"))
            differences.append(differs(entry["model"], IS_MODELS["svhn"]))
    return beside(f"Figure 2a of {PAPER}, read by eye", ["train loss", "test loss"], compared, differences)


def _name_in_paper(pair: PairKeys) -> str:
    """Empty unless these are the train and test splits of a named dataset, or of its remix."""
    if split_names(pair) != ("train", "test"):
        return ""
    if "remix_of" in pair:
        return f"{pair['remix_of']}-remix"
    return official_name(pair["dataset"], pair) or ""


def _variant_in_paper(pair: PairKeys, variant: str) -> str:
    name = _name_in_paper(pair)
    return f"{name}-remix" if variant == "remix" and name == "svhn" else name


def _differences(result: "Result[Any, VariantSummary]") -> list[str | None]:
    """Of `bpd` and `classifier`."""
    names = {_variant_in_paper(result.summary, entry["variant"]) for entry in result.results}
    options = result.provenance["options"]
    size = options.get("size") or SUBSET_SIZE
    return [
        *training_differences(options),
        f"scores on {size:,} images a split" if size < SUBSET_SIZE else None,
        differs(options.get("seeds", SEEDS), SEEDS, "--seeds {}"),
        "splits that keep groups apart" if options.get("groups") else None,
        _OWN_DRAW if "svhn-remix" in names else None,
    ]


def _train_and_test(
    subject: str, measured: Sequence[float], published: Sequence[float], published_subject: str | None = None
) -> Compared:
    here, there = [number(each, ".3f") for each in measured], [number(each, ".2f") for each in published]
    return Compared(subject, here, there, published_subject)
