"""How much of a study is still to do, and how long that will take here."""

from collections.abc import Iterable

from mismatch_audit.papers.gaps.jobs import Job, trainable
from mismatch_audit.papers.gaps.keys import EstimateKeys
from mismatch_audit.papers.training.classify import classifier_work, data_digest
from mismatch_audit.papers.training.random_features import RidgeJob, is_fitted, ridge_seconds
from mismatch_audit.papers.training.timing import seconds_for


def estimate(jobs: Iterable[Job]) -> EstimateKeys:
    works, fits, digests = [], [], dict[tuple[str, int], str]()
    for job in jobs:
        each = trainable(job)
        if isinstance(each, RidgeJob):
            fits += [] if is_fitted(each) else [ridge_seconds(each)]
            continue
        data = job.training.trained_on, job.training.seed
        if data not in digests:
            digests[data] = data_digest(each)
        works.append(classifier_work(job.training.model, each, digests[data]))
    return {
        "trainings": len(fits) + sum(work.steps > 0 for work in works),
        "seconds": sum(fits) + seconds_for(works),
        "device": str(each.run.compute),
    }
