"""The page of `audit score`: how much leaks add to each model's score, and whether they change the ranking."""

from collections.abc import Sequence

from mismatch_audit.checks.copies.words import dismissed_text
from mismatch_audit.core.blocks import Block, Cell, Fold, Number, Style, Table, Text
from mismatch_audit.core.keys import Interval
from mismatch_audit.core.naming import modes_note, split_names, what_was_read
from mismatch_audit.core.result import Result
from mismatch_audit.core.suggest import DATA_OPTIONS, search_flags, suggest
from mismatch_audit.evaluate.score.keys import PartScore, ScoreEntry, ScoreSummary
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.words import counted, joined, short_name

_MODELS_TOLD, _ROWS_SHOWN = 3, 12


def blocks(result: Result[ScoreEntry, ScoreSummary]) -> list[Block]:
    entries, summary, options = result.results, result.summary, result.provenance["options"]
    page: list[Block] = [
        *what_was_read(summary, short_name(summary["dataset"])),
        *conclusion(entries, summary),
    ]
    if dismissed := summary.get("dismissed"):
        page.append(Text(dismissed_text(dismissed), "note"))
    if entries[0]["n_leaked"]:
        command = suggest(
            "leaks", summary["dataset"], options, DATA_OPTIONS, *search_flags(options), "-o", "leaks"
        )
        page += [Text("Report the score on clean images. To see and check the leaks:"), command]
    # One model's row says no more than its sentence.
    table = main_table(entries, summary)
    page += [table, Fold()] if len(entries) > 1 else [Fold(), table]
    outliers = Text(f"Outliers were found with {options['extractor']} features; --extractor chooses.", "note")
    return [*page, *further(entries, summary), outliers, *modes_note(summary)]


def _amount(entry: ScoreEntry, value: float, sign: str = "") -> str:
    return f"{value:{sign}.2f}" if entry["measure"] == "accuracy" else f"{value:{sign}.4g}"


def _score(entry: ScoreEntry, value: float) -> str:
    return _amount(entry, value) + ("%" if entry["measure"] == "accuracy" else "")


def _span(entry: ScoreEntry, interval: Interval) -> str:
    if not interval:
        return "too few groups for an interval"
    return f"95% interval {_amount(entry, interval[0])} to {_amount(entry, interval[1])}"


def inflation_text(entry: ScoreEntry) -> str:
    """What the leaks do to one model's score."""
    who = f"A stand-in for your model, the {entry['model']} features," if entry["probe"] else entry["model"]
    measure = "" if entry["measure"] == "accuracy" else f"a mean {entry['measure']} of "
    whole = f"{who} scores {measure}{_score(entry, entry['accuracy'])}"
    leaked, clean, inflation = entry["accuracy_leaked"], entry["accuracy_clean"], entry["inflation"]
    if leaked is None:
        return (
            f"{whole} ({_span(entry, entry['accuracy_ci'])}), and no image was found to be leaked from train."
        )
    if clean is None or inflation is None:
        return f"{whole}, but every image is leaked, so that says nothing about new images."
    unit = " points" if entry["measure"] == "accuracy" else ""
    return (
        f"{whole}: {_score(entry, leaked)} on the {counted(entry['n_leaked'], 'image')} leaked from train and "
        f"{_score(entry, clean)} on the {entry['n'] - entry['n_leaked']:,} others. "
        f"Leaks move its score by {_amount(entry, inflation, '+')}{unit} "
        f"({_span(entry, entry['inflation_ci'])})."
    )


def conclusion(entries: Sequence[ScoreEntry], summary: ScoreSummary) -> list[Text]:
    found = _numbering_warnings(entries)
    for entry in sorted(entries, key=lambda entry: -abs(entry["inflation"] or 0))[:_MODELS_TOLD]:
        found.append(Text(inflation_text(entry), _inflation_style(entry)))
    if len(entries) > _MODELS_TOLD and entries[0]["n_leaked"]:
        found.append(
            Text(f"Those are the {_MODELS_TOLD} of {len(entries)} models that leaks move most.", "note")
        )
    if len(entries) > 1 and not entries[0]["probe"]:
        found += _ranking(summary, any_leaked=entries[0]["n_leaked"] > 0)
    found += [Text(note, "warning") for note in summary["notes"]]
    notes = (f"{entry['model']}: {note}" for entry in entries[:_MODELS_TOLD] for note in entry["notes"])
    return [*found, *(Text(note, "note") for note in notes)]


def _inflation_style(entry: ScoreEntry) -> Style:
    low, high = entry["inflation_ci"] or (0, 0)
    excludes_zero = low * high > 0
    if excludes_zero or entry["accuracy_clean"] is None:
        return "finding"
    return "warning" if entry["n_leaked"] else "clear"


def _numbering_warnings(entries: Sequence[ScoreEntry]) -> list[Text]:
    return [
        Text(
            f"{entry['model']} scores {_score(entry, entry['accuracy'])}, and would score about {other:.0f}% if its "
            "classes were numbered another way. Check that first, or save class names in place of numbers.",
            "finding",
        )
        for entry in entries
        if (other := entry["renumbered_accuracy"]) is not None
    ]


def _ranking(summary: ScoreSummary, *, any_leaked: bool) -> list[Text]:
    differences, ranking = summary["differences"], summary["ranking_clean"]
    if ranking is None:
        return []
    swapped = [each for each in differences if (each["clean_difference"] or 0) < 0 < each["difference"]]
    text = "The ranking is the same on clean images."
    if swapped:
        sure = sum(not each["within_noise"] for each in swapped)
        pairs = listing((f"{each['second']} passes {each['first']}" for each in swapped), 3)
        text = f"The ranking changes on clean images: {pairs}. Of those changes, {sure:,} exceed the noise."
    tied = [
        each["second"] if each["first"] == ranking[0] else each["first"]
        for each in differences
        if each["within_noise"] and ranking[0] in (each["first"], each["second"])
    ]
    lead = (
        f"is within the noise of {listing(tied, 5)}" if tied else "leads every other by more than the noise"
    )
    if not any_leaked:
        return [Text(f"{ranking[0]} scores highest, and {lead}.")]
    return [
        Text(text, "warning" if swapped else "plain"),
        Text(f"There, {ranking[0]} scores highest, and {lead}."),
    ]


def _cell(entry: ScoreEntry, value: float | None, interval: Interval = None, sign: str = "") -> Number | None:
    if value is None:
        return None
    span = f" [{_amount(entry, interval[0], sign)}, {_amount(entry, interval[1], sign)}]" if interval else ""
    return Number(value, _amount(entry, value, sign) + span)


def _best_first(entries: Sequence[ScoreEntry]) -> list[ScoreEntry]:
    return sorted(entries, key=lambda entry: -entry["accuracy"])


def main_table(entries: Sequence[ScoreEntry], summary: ScoreSummary) -> Table:
    """Without a leak, all images are the clean ones, and one column says it."""
    first = entries[0]
    rows: list[list[Cell]] = [
        [
            entry["model"],
            _cell(entry, entry["accuracy"], entry["accuracy_ci"]),
            _cell(entry, entry["accuracy_leaked"]),
            _cell(entry, entry["accuracy_clean"], entry["accuracy_clean_ci"]),
            _cell(entry, entry["inflation"], entry["inflation_ci"], "+"),
        ]
        for entry in _best_first(entries)
    ]
    measure = "Accuracy in percent" if first["measure"] == "accuracy" else f"Mean {first['measure']}"
    title = f"{measure}, on {first['n']:,} {split_names(summary)[1]} images, with 95% intervals"
    header = ["model", "all", "leaked", "clean", "inflation"]
    return Table("scores", title, header, rows, columns=None if first["n_leaked"] else 2)


def further(entries: Sequence[ScoreEntry], summary: ScoreSummary) -> list[Block]:
    first, ordered, told = entries[0], _best_first(entries), []
    if first["n_leaked"]:
        others = {"a group with it": summary["n_in_shared_groups"]}
        others["a part with one of its images"] = summary.get("n_overlapping", 0)
        more = "".join(f", and {count:,} more share {what}" for what, count in others.items() if count)
        told.append(
            f"Of the leaked images, {summary['n_copies']:,} have a copy in {split_names(summary)[0]}{more}."
        )
        told.append("Inflation is the score on all images minus that on clean ones.")
    if sources := summary.get("group_sources"):
        told.append(f"Groups were known from {joined(sources)}.")
    told.append("The intervals resample related images together.")
    query = split_names(summary)[1]
    breakdowns = _breakdowns(ordered, [part["column"] for part in first["columns"]], query)
    return [
        Text(" ".join(told), "note"),
        *_other_views(ordered, summary),
        *breakdowns,
        *_differences(first, summary),
    ]


def _other_views(ordered: Sequence[ScoreEntry], summary: ScoreSummary) -> list[Block]:
    (reference, query), first = split_names(summary), ordered[0]
    rows: list[list[Cell]] = [
        [
            entry["model"],
            _cell(entry, entry["inflation_within_classes"], entry["inflation_within_classes_ci"], "+"),
            _cell(entry, entry["accuracy_train_proportions"], entry["accuracy_train_proportions_ci"]),
            _cell(entry, entry["accuracy_outliers"], entry["accuracy_outliers_ci"]),
        ]
        for entry in ordered
    ]
    if all(cell is None for cell in rows[0][1:]):
        return []
    header = [
        "model",
        "inflation within classes",
        f"with {reference}'s class shares",
        f"on {counted(first['n_outliers'], 'outlier')}",
    ]
    return [
        Table("scores_further", f"Other views of the score on {query}", header, rows),
        Text(
            "Leaks favour some classes, so inflation within classes lets each class's clean images stand for it. "
            f"Outliers are {query} images unlike anything in {reference}.",
            "note",
        ),
    ]


def _breakdowns(ordered: Sequence[ScoreEntry], columns: Sequence[str], query: str) -> list[Table]:
    """The scores by class, and by the values of each of the dataset's columns."""
    by_class = [(entry, part) for entry in ordered for part in entry["classes"]]
    tables = _parts("scores_by_class", "class", by_class, query)
    for column in dict.fromkeys(columns):
        by_value = [
            (entry, part) for entry in ordered for part in entry["columns"] if part["column"] == column
        ]
        tables += _parts(f"scores_by_{column}_column", column, by_value, query)
    return tables


def _parts(name: str, kind: str, parts: Sequence[tuple[ScoreEntry, PartScore]], query: str) -> list[Table]:
    rows: list[list[Cell]] = [
        [
            entry["model"],
            part["name"],
            part["n"],
            part["n_leaked"],
            _cell(entry, part["accuracy"], part["accuracy_ci"]),
            _cell(entry, part["accuracy_clean"]),
        ]
        for entry, part in parts
    ]
    header = ["model", kind, "images", "leaked", "all", "clean"]
    return [Table(name, f"The score on {query}, by {kind}", header, rows, _ROWS_SHOWN)] if rows else []


def _differences(entry: ScoreEntry, summary: ScoreSummary) -> list[Table]:
    if entry["probe"] or not summary["differences"]:
        return []
    places = {name: place for place, name in enumerate(summary["ranking"])}
    rows: list[list[Cell]] = [
        [
            each["first"],
            each["second"],
            _cell(entry, each["difference"], each["difference_ci"], "+"),
            _cell(entry, each["clean_difference"], each["clean_difference_ci"], "+"),
            each["within_noise"],
        ]
        for each in sorted(
            summary["differences"], key=lambda each: places[each["second"]] - places[each["first"]]
        )
    ]
    title = (
        f"The first model less the second on {split_names(summary)[1]}, neighbours in the ranking first. "
        "Each pair has its own 95% interval"
    )
    header = ["first", "second", "on all", "on clean", "within the noise"]
    return [Table("model_differences", title, header, rows, _ROWS_SHOWN)]
