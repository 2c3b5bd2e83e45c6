"""`audit score`: how much of a model's test score is real?"""

import numpy as np

from mismatch_audit.checks.mismatch.consequences import outliers_of
from mismatch_audit.copies.search import searched_rows
from mismatch_audit.core.draws import draw_pair, feature_provenance, wanted_by
from mismatch_audit.core.opening import checks_to_run, open_audit
from mismatch_audit.core.options.evaluate import ScoreOptions
from mismatch_audit.core.result import Result, data_hash
from mismatch_audit.evaluate.score.figures import score_models
from mismatch_audit.evaluate.score.keys import ScoreEntry, ScoreSummary
from mismatch_audit.evaluate.score.models import users_models
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.measure.measurements import Wanted
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.options import takes


@takes(ScoreOptions)
def audit_score(options: ScoreOptions) -> Result[ScoreEntry, ScoreSummary]:
    """Score predictions on all, leaked and clean test images.

    `predictions` is a file, an array in the test split's order, a list of those, or a dict of them by model. The
    options are the flags of `audit score`.
    """
    if options.predictions is None:
        raise AuditError(
            "Give --predictions FILE: a CSV of file and predicted class, or an npy in test's order."
        )
    source = FeatureSource(options, options)
    audit = open_audit(
        options.dataset, options, source, checks_to_run(options, ["overlaps", "groups"], always=["copies"])
    )
    dataset, measurements = audit.dataset, audit.measurements
    models = users_models(dataset, options)
    draw, everything = draw_pair(models.pair, options, 1), searched_rows(dataset)
    wanted = wanted_by([draw]).properties
    measurements.prepare(Wanted(everything, wanted, wanted))

    [sample] = audit.samples([draw])
    found = outliers_of(sample, measurements.device)
    test_rows = draw.for_verdict[sample.in_test[sample.rows]]
    outliers = np.empty(0, np.int64) if found is None else test_rows[found.confirmed]
    entries, summary = score_models(models, audit, outliers, options.seed)
    hashes = {dataset.name: data_hash([*measurements.hashes(everything), dataset.labels, dataset.groups])}
    hashes |= {f"predictions: {model.name}": data_hash([model.scores]) for model in models.each}
    return Result("score", feature_provenance(options, source, hashes), entries, summary)
