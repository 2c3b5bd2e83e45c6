"""In words: how much a mismatch matters, and the images that are unlike anything in train."""

from dataclasses import dataclass

from mismatch_audit.checks.mismatch.keys import FidEntry, Impact, MismatchEntry
from mismatch_audit.core.blocks import Block, Cell, Gallery, Table, Text, Tile
from mismatch_audit.core.keys import Interval
from mismatch_audit.core.naming import best_picture, image_caption, spoken_names
from mismatch_audit.runtime.words import counted

# A figure that moves by less is not worth a repair.
ACCURACY_MATTERS = 2.0  # percentage points
PNG_MATTERS = 0.05  # bits per dimension


@dataclass(frozen=True)
class _Effect:
    """How far a mismatch moves one of a model's figures."""

    name: str  # of that figure
    value: float
    interval: list[float]
    matters: float  # from this size on
    digits: int
    unit: str

    @property
    def most(self) -> float:
        return max(map(abs, self.interval))

    @property
    def distorted(self) -> bool:
        excludes_zero = self.interval[0] * self.interval[1] > 0
        return excludes_zero and abs(self.value) >= self.matters

    def amount(self, value: float) -> str:
        return f"{abs(value):.{self.digits}f} {self.unit}"

    def span(self) -> str:
        low, high = sorted(map(abs, self.interval))
        return f"95% interval {low:.{self.digits}f} to {high:.{self.digits}f}"


def _effects(impact: Impact) -> list[_Effect]:
    found = []
    if impact["accuracy_drop"] is not None and (interval := impact["accuracy_drop_ci"]):
        found.append(_Effect("accuracy", impact["accuracy_drop"], interval, ACCURACY_MATTERS, 1, "points"))
    if impact["png_gap"] is not None and (interval := impact["png_gap_ci"]):
        found.append(
            _Effect("likelihoods", impact["png_gap"], interval, PNG_MATTERS, 3, "bits per dimension")
        )
    return found


def distorts_likelihoods(entry: FidEntry | MismatchEntry) -> bool:
    """Nobody trains a generative model on boxes, so this is never said of annotated data."""
    if not entry["mismatch"] or "impact" not in entry or entry.get("annotation_shift"):
        return False
    return any(effect.distorted for effect in _effects(entry["impact"]) if effect.name == "likelihoods")


def impact_text(entry: FidEntry | MismatchEntry) -> str:
    """What a difference in the images does to accuracy, where that is known; and to likelihoods, if distorted."""
    if "images" not in entry["reasons"] or "impact" not in entry:
        return ""
    reference, query = spoken_names(entry)
    told = []
    for effect in _effects(entry["impact"]):
        if effect.name == "likelihoods":
            told += [_likelihood_text(effect, query)] if distorts_likelihoods(entry) else []
        elif effect.distorted:
            way = "lower" if effect.value > 0 else "higher"
            told.append(
                f"A linear probe scores {effect.amount(effect.value)} {way} on {query} than on held-out "
                f"{reference} ({effect.span()})."
            )
        elif effect.most < effect.matters:
            told.append(
                f"That is too small to matter for accuracy, which it moves by up to {effect.amount(effect.most)}."
            )
    return " ".join(told)


def _likelihood_text(effect: _Effect, query: str) -> str:
    low, high = effect.interval
    look = "worse" if effect.value > 0 else "better"
    size = f"{effect.value:+.2f} [{low:+.2f}, {high:+.2f}]"
    return f"Likelihoods will look {look} on {query}: as PNG, {size} bits per dimension."


def impact_cells(entry: FidEntry, *, with_likelihoods: bool) -> dict[str, Cell]:
    """This pair's cells in the table of `audit fid`, by the name of the row."""

    def cell(value: float | None, interval: Interval, digits: int) -> str | None:
        if value is None:
            return None
        span = f" [{interval[0]:+.{digits}f}, {interval[1]:+.{digits}f}]" if interval else ""
        return f"{value:+.{digits}f}{span}"

    accuracy = png = None
    if impact := entry.get("impact"):
        accuracy = cell(impact["accuracy_drop"], impact["accuracy_drop_ci"], 1)
        png = cell(impact["png_gap"], impact["png_gap_ci"], 3) if with_likelihoods else None
    return {
        "probe accuracy, train − test, points": accuracy,
        "PNG size, test − train, bits per dimension": png,
    }


def outlier_limit(entry: FidEntry | MismatchEntry) -> list[Text]:
    """A note, if outliers could have gone unconfirmed."""
    search = entry.get("outlier_search")
    if not search or entry["outliers"] or search["fewest_confirmable"] < 2:
        return []
    reference, query = spoken_names(entry)
    text = (
        f"With {counted(search['n_train_groups'], 'independent image')}, {reference} is too small to confirm fewer "
        f"than {search['fewest_confirmable']:,} {query} images as unlike anything in it."
    )
    return [Text(text, "note")]


def galleries(entry: FidEntry | MismatchEntry, suffix: str) -> list[Block]:
    reference, query = spoken_names(entry)
    found: list[Block] = []
    if repeated := entry.get("repeated"):
        caption = f"The image that is {repeated['share']:.0%} of {repeated['split']}."
        found.append(
            Gallery(f"repeated{suffix}", caption, [Tile([best_picture(repeated)], image_caption(repeated))])
        )
    if search := entry.get("outlier_search"):
        tiles = [
            Tile(
                [best_picture(image)],
                f"{'outlier, ' if image['confirmed'] else ''}p {image['p_value']:.2g}\n{image_caption(image)}",
            )
            for image in search["most_unusual"]
        ]
        caption = (
            f"The {query} images least like {reference}. p is the share of {reference} that is as unusual."
        )
        found.append(Gallery(f"most_unusual{suffix}", caption, tiles))
    if outliers := entry.get("outliers"):
        rows: list[list[Cell]] = [
            [each["index"], each["path"], each["label"], each["p_value"]] for each in outliers
        ]
        found.append(
            Table(f"outliers{suffix}", "Outliers", ["index", "path", "label", "p_value"], rows, shown=0)
        )
    return found
