"""In words: how much a mismatch matters, and the images that are unlike anything in train."""

from dataclasses import dataclass

from mismatch_audit.checks.mismatch.keys import FidEntry, Impact
from mismatch_audit.core.blocks import Block, Cell, Gallery, Table, Text, Tile
from mismatch_audit.core.keys import Interval
from mismatch_audit.core.naming import best_picture, image_caption, image_path, pair_title, split_names
from mismatch_audit.runtime.errors import listing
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


def distorts(entry: FidEntry) -> bool:
    return "impact" in entry and any(effect.distorted for effect in _effects(entry["impact"]))


def impact_text(entry: FidEntry) -> str:
    """Which figures a mismatch distorts, in which direction and by how much."""
    if not entry["mismatch"] or "impact" not in entry:
        return ""
    reference, query = split_names(entry)
    effects = _effects(entry["impact"])
    told = [_distortion(effect, reference, query) for effect in effects if effect.distorted]
    if "repeats" in entry["reasons"]:
        told.insert(0, "Every figure on that split is partly about that one image.")
    if "labels" in entry["reasons"]:
        told.insert(0, "Overall scores on the two splits are not comparable, since their labels differ.")
    if entry["reasons"] == ["repeats"]:  # the effects count copies once, so they do not measure this
        return told[0]
    if not effects:
        told.append("There are too few images or groups to say what it does to a model's figures.")
        return " ".join(told)
    small = [effect for effect in effects if not effect.distorted and effect.most < effect.matters]
    unsure = [effect for effect in effects if not effect.distorted and effect not in small]

    def bounds(some: list[_Effect]) -> str:
        return " and ".join(f"{effect.name} by up to {effect.amount(effect.most)}" for effect in some)

    if small and not told and not unsure:
        names = " or ".join(effect.name for effect in small)
        return f"The shift is real, but too small to matter for {names}: it could move {bounds(small)}."
    if small:
        told.append(f"Within classes it could move {bounds(small)}, which is too small to matter.")
    if unsure:
        names = " or ".join(effect.name for effect in unsure)
        told.append(f"No distortion of {names} is evident, but it could move {bounds(unsure)}.")
    return " ".join(told)


def _distortion(effect: _Effect, reference: str, query: str) -> str:
    size = f"{effect.amount(effect.value)} ({effect.span()})"
    if effect.name == "accuracy":
        way = "lower" if effect.value > 0 else "higher"
        return f"It distorts accuracy: a linear probe scores {size} {way} on {query} than on held-out {reference}."
    way, look = ("more", "worse") if effect.value > 0 else ("less", "better")
    return (
        f"It distorts likelihoods: as PNG, {query} images take {size} {way} than {reference} images, "
        f"so a generative model will look {look} on {query}."
    )


def impact_cells(entry: FidEntry) -> dict[str, Cell]:
    """This pair's cells in the table of `audit fid`, by the name of the row."""

    def cell(value: float | None, interval: Interval, digits: int) -> str | None:
        if value is None:
            return None
        span = f" [{interval[0]:+.{digits}f}, {interval[1]:+.{digits}f}]" if interval else ""
        return f"{value:+.{digits}f}{span}"

    accuracy = png = None
    if impact := entry.get("impact"):
        accuracy = cell(impact["accuracy_drop"], impact["accuracy_drop_ci"], 1)
        png = cell(impact["png_gap"], impact["png_gap_ci"], 3)
    return {
        "probe accuracy, train − test, points": accuracy,
        "PNG size, test − train, bits per dimension": png,
    }


def outlier_text(entry: FidEntry, dataset: str | None = None) -> Text | None:
    if not (search := entry.get("outlier_search")):
        return None
    name = pair_title(entry, dataset)
    reference, query = split_names(entry)
    if found := entry["outliers"]:
        files = listing(map(image_path, found), 3)
        return Text(
            f"{name}: {len(found):,} of the {search['n_test']:,} {query} images that were looked at are unlike "
            f"anything in {reference}: {files}. Expect up to a tenth of them to be chance.",
            "warning",
        )
    text = f"{name}: no {query} image was confirmed to be unlike anything in {reference}."
    if (fewest := search["fewest_confirmable"]) > 1:
        text += (
            f" With {counted(search['n_train_groups'], 'independent image')}, {reference} is too small "
            f"to confirm fewer than {fewest:,} such images; the page shows the most unusual."
        )
    return Text(text, "note")


def galleries(entry: FidEntry, suffix: str) -> list[Block]:
    reference, query = split_names(entry)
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
