"""`audit report`: the table, the verdict, the explanation and the leaks, from one decoding of each image."""

from dataclasses import replace

from mismatch_audit.checks.copies.entry import leaks_entry
from mismatch_audit.checks.copies.keys import ReportEntry
from mismatch_audit.checks.mismatch.explanation import explain_entry
from mismatch_audit.copies.search import searched_rows
from mismatch_audit.core.draws import draw_all, drawn_hashes, feature_provenance, judge_all, wanted_by
from mismatch_audit.core.keys import NoSummary
from mismatch_audit.core.opening import contents, open_dataset
from mismatch_audit.core.options.checks import ReportOptions
from mismatch_audit.core.result import Result
from mismatch_audit.core.searching import search_of
from mismatch_audit.evaluate.score.figures import score_models
from mismatch_audit.evaluate.score.models import probe_models, users_models
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.papers.fid.inception_scores import choose_model
from mismatch_audit.papers.fid.run import fid_entry, split_indices
from mismatch_audit.runtime.options import takes


@takes(ReportOptions)
def audit_report(options: ReportOptions) -> Result[ReportEntry, NoSummary]:
    """The results of `audit_fid`, `audit_explain` and `audit_leaks`, and those of `audit_score` under `scores`.

    The options are the flags of `audit report`.
    """
    source = FeatureSource(options, options)
    dataset, measurements = open_dataset(
        options.dataset,
        options,
        source,
        lambda dataset: wanted_by(draw_all(dataset, options, options.splits)),
    )
    draws = draw_all(dataset, options, options.splits)
    choose_model(options.is_model, draws[0].pair, options.extractor)
    models = None if options.predictions is None else users_models(dataset, options)
    measurements.prepare(replace(wanted_by(draws), rows=searched_rows(dataset)))

    search = search_of(dataset, measurements, options)
    leaks = leaks_entry(search)
    judged = judge_all(draws, measurements, options)
    entry: ReportEntry = {
        "dataset": dataset.name,
        **contents(dataset),
        "modes": leaks["modes"],
        "fid": fid_entry(judged, measurements, options.is_model, options.seed),
        "explain": explain_entry(judged, measurements, options),
        "leaks": leaks,
        "scores": [],
        "score_summary": None,
    }
    if models := models or probe_models(draws[0], search):
        pair = models.pair
        indices = [
            outlier["index"]
            for table in (entry["fid"], *entry["fid"]["others"])
            if (table["reference"], table["query"]) == (pair.reference, pair.query)
            for outlier in table["outliers"]
        ]
        outliers = pair.query_rows[indices]
        entry["scores"], entry["score_summary"] = score_models(models, search, outliers, options.seed)
    made = feature_provenance(options, source, drawn_hashes(draws, measurements))
    return Result("report", made, [entry], {}, {"splits": split_indices(draws)})
