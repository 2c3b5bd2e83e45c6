"""`audit fid`: the SVHN paper's Table 1, and a verdict."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mismatch_audit.checks.commands.verdicts import conclusion, judge_verdicts
from mismatch_audit.checks.mismatch.check import as_entry, tested, verdict_texts
from mismatch_audit.checks.mismatch.entry import verdict_keys, wrong_labels
from mismatch_audit.checks.mismatch.keys import FidEntry
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.blocks import Block, Fold, Text
from mismatch_audit.core.draws import (
    Judged,
    drawn_hashes,
    feature_provenance,
    require_subsets,
    wanted_by,
    wanted_for_verdicts,
)
from mismatch_audit.core.keys import NoSummary
from mismatch_audit.core.naming import dataset_titles, features_note, modes_note, opening_lines, pairs_of
from mismatch_audit.core.opening import open_audit
from mismatch_audit.core.options.papers import FidOptions
from mismatch_audit.core.result import Result
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.measure.measurements import EXTRACTING
from mismatch_audit.papers.fid import table
from mismatch_audit.papers.fid.entry import fid_entry, split_indices
from mismatch_audit.papers.fid.inception_scores import choose_model
from mismatch_audit.runtime.options import takes
from mismatch_audit.runtime.progress import followed_by, say

_LONG_SECONDS = 20


@takes(FidOptions)
def audit_fid(options: FidOptions) -> Result[FidEntry, NoSummary]:
    """Does each split come from the distribution of train?

    `dataset` is anything that `load_dataset` takes, or a list of names, paths and loaded datasets for one result
    each. The options are the flags of `audit fid`.
    """
    source = FeatureSource(options, options)
    # Every dataset is opened and checked first, so that a fault in the last does not wait for the others.
    waiting = [_opened(given, options, source) for given in _datasets(options.dataset)]
    entries, hashes, indices = [], dict[str, str](), {}
    while waiting:
        audit = waiting.pop(0)  # and so each dataset's features are freed in turn
        entries.append(
            fid_entry(_verdicts_said_early(audit, waiting, options), options.is_model, options.seed)
        )
        for pair, judged in zip(pairs_of(entries[-1]), audit.verdicts, strict=True):
            pair["wrong_labels"] = wrong_labels(judged, audit)
        hashes |= drawn_hashes(audit.draws, audit.measurements)
        indices["splits" if len(entries) == 1 else f"splits_{len(entries)}"] = split_indices(audit.draws)
    made = feature_provenance(options, source, hashes)
    for entry in entries:
        entry["findings"] = judge_verdicts(as_entry(entry), made["options"]).finding_keys()
    return Result("fid", made, entries, {}, indices)


def _verdicts_said_early(audit: Audit, waiting: Sequence[Audit], options: FidOptions) -> list[Judged]:
    """They need the images of one split of the table, so in a long run they are known well before the rest."""
    images = sum(len(wanted_by(each.draws).features) for each in (audit, *waiting))
    started = time.monotonic()
    with followed_by(EXTRACTING, images - len(wanted_for_verdicts(audit.draws).features)):
        verdicts = audit.verdicts
    if time.monotonic() - started >= _LONG_SECONDS:
        # Without the table's further subsets, whose images would be decoded to count their modes.
        main, *others = (
            verdict_keys(replace(each, draw=replace(each.draw, subsets=each.draw.subsets[:1])))
            for each in verdicts
        )
        texts = verdict_texts(as_entry({**main, "others": others}), vars(options))
        say(f"Verdict on {audit.dataset.title}: {' '.join(texts)} The table follows.")
    return verdicts


def _datasets(given: Any) -> list[Any]:
    several = isinstance(given, list) and all(isinstance(each, str | os.PathLike | Dataset) for each in given)
    return given if several and given else [given]


def _opened(given: Any, options: FidOptions, source: FeatureSource) -> Audit:
    audit = open_audit(given, options, source, wanted=lambda audit: wanted_by(audit.draws))
    require_subsets(audit.draws[0].pair, whole_groups=False)
    choose_model(options.is_model, audit.draws[0].pair, source.name)
    return audit


def blocks(result: Result[FidEntry, NoSummary]) -> list[Block]:
    entries, options = result.results, result.provenance["options"]
    titles = dataset_titles([entry["dataset"] for entry in entries])
    page: list[Block] = []
    for entry in entries:
        page += [Text(titles[entry["dataset"]], "heading")] if len(entries) > 1 else []
        page += [*opening_lines(entry, titles[entry["dataset"]]), *conclusion(as_entry(entry), options)]
    pairs = [pair for entry in entries for pair in pairs_of(entry)]
    page += [*table.main_table(pairs, result.provenance), Fold(), *table.further(pairs), *tested(pairs)]
    return [
        *page,
        *(note for entry in entries for note in modes_note(entry)),
        *features_note(result.provenance),
    ]
