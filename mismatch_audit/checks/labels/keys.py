"""The entry of `labels`."""

from typing import TypedDict

from mismatch_audit.core.keys import PlacedImage, SplitNames


class MixupKeys(TypedDict):
    label: str
    looks_like: str
    n_images: int  # of that label in the held-out split, among those drawn
    images: list[PlacedImage]  # those that look like the other class, the surest first
    share_in_reference: float  # of that label's images which do
    p_value: float
    pictures: list[str]  # of the first `images`
    reference_images: list[PlacedImage]  # a few typical ones of the class that they look like
    reference_pictures: list[str]


class AgreementKeys(SplitNames):
    """The labels of a held-out split, judged by a classifier of the reference."""

    reference_accuracy: float  # balanced, and cross-validated
    query_accuracy: float
    n_images: int  # of the query
    mixups: list[MixupKeys]
    scrambled: bool  # whether the query's labels have little to do with its images


class DoubtfulKeys(TypedDict):
    image: PlacedImage
    label: str
    looks_like: str
    probability: float  # of its label
    picture: str


class LabelsEntry(TypedDict):
    n_labelled: int
    n_images: int  # that were ranked
    n_classes: int  # among those
    accuracy: float | None  # balanced, and cross-validated
    tells_apart: bool
    pairs: list[AgreementKeys]
    unjudged: list[str]  # held-out splits with classes of their reference, but with no pair
    n_doubtful: int
    doubtful: list[DoubtfulKeys]  # the most doubtful of them, in that order
