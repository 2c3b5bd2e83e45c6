"""The sizes and the k with which papers compute precision and recall. Both figures move a great deal with either."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Protocol:
    title: str
    k: int
    real: int | None  # images; None for all
    samples: int | None
    extractors: tuple[str, ...]  # those of ours that its published figures use
    network: str  # the same, in words
    figures: tuple[str, ...] = ("precision", "recall")


PROTOCOLS = {
    "adm": Protocol("ADM", 3, 10_000, 50_000, ("inception",), "Inception"),
    "dgm-eval": Protocol(
        "dgm-eval",
        5,
        10_000,
        10_000,
        ("dinov2-large",),
        "dinov2-large",
        ("precision", "recall", "density", "coverage"),
    ),
    "torch-fidelity": Protocol("torch-fidelity", 3, None, None, (), "VGG-16"),
}
