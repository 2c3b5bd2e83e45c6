import csv

import numpy as np
import pytest
import scipy.stats
import torch

from mismatch_audit.stats.verdict.judge import Rules, judge
from mismatch_audit.stats.verdict.kinds import LEVEL, one_sidedness, search_kinds
from mismatch_audit.stats.verdict.neighbourhoods import neighbourhoods
from mismatch_audit.stats.verdict.permutation import make_pool
from mismatch_audit.stats.verdict.sample import Sample
from tests.samples import pictures, save_folders

CPU = torch.device("cpu")


@pytest.mark.parametrize("inside", [0, 3, 10, 19])
def test_one_sidedness_is_the_root_of_scipys_g_statistic(inside):
    table = [[inside, 20 - inside], [50 - inside, 80 + inside]]
    g = scipy.stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert one_sidedness(inside, 20, 50, 150) == pytest.approx(np.sign(inside / 20 - 1 / 3) * g**0.5)


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("test_has_it", [True, False])
def test_a_kind_that_one_split_lacks_is_caught_and_named(labelled, test_has_it):
    rng, rows = np.random.default_rng(0), np.arange(600)
    labels, kinds, in_test = rows % 3, rng.integers(5, size=600), rows >= 300
    lacking = (labels == 1) & (in_test != test_has_it)
    kinds[lacking] = rng.integers(1, 5, lacking.sum())
    features = rng.normal(size=(15, 32))[5 * labels + kinds] + rng.normal(size=(600, 32))
    properties = rng.normal(size=(600, 4))
    sample = Sample(in_test, labels if labelled else None, None, rows, rows.tolist(), features, properties)
    found = judge(sample, Rules(0.05, 199), CPU)
    assert found.reasons == ("images",)
    [kind] = found.kinds
    planted, members = (labels == 1) & (kinds == 0), found.selection.positions[kind.members]
    assert kind.in_test == test_has_it
    assert planted[members].mean() > 0.8
    assert planted[members].sum() > 0.6 * planted.sum()
    assert max(kind.shares) == pytest.approx(planted.sum() / (100 if labelled else 300), rel=0.35)


@pytest.mark.parametrize("data", ["clusters", "ties", "groups"])
def test_the_search_names_a_kind_by_luck_no_more_often_than_its_level(data):
    """Train's rows come first, so ties that went by the row's place would look like a kind."""

    def named(rng):
        rows = np.arange(120)
        groups = rows // 3 if data == "groups" else rows
        noise = 0 if data == "ties" else rng.normal(size=(120, 8))[groups] + 0.1 * rng.normal(size=(120, 8))
        features = rng.normal(size=(2, 8))[rng.integers(2, size=120)[groups]] + noise
        pool, order = make_pool(rows >= 78, groups % 2, groups)
        classes = neighbourhoods(torch.tensor(features[order]).float(), np.ones((120, 1)), pool, rng)
        return bool(search_kinds(classes, pool.contrasts(99, rng, CPU)).kinds(pool.in_test))

    assert np.mean([named(np.random.default_rng(k)) for k in range(80)]) <= 2 * LEVEL


def test_a_kind_is_told_shown_and_listed(audit, tmp_path):
    images, labels = pictures(360), np.arange(360) % 3
    striped = np.flatnonzero(labels[:240] == 1)[:30]
    images[striped, :8] //= 3
    images[striped, 8:] = 255 - (255 - images[striped, 8:]) // 3
    data = {"train": (images[:240], labels[:240]), "test": (images[240:], labels[240:])}
    root, out = save_folders(tmp_path / "d", data), tmp_path / "out"
    outcome = audit(
        "check", root, "--extractor", "pixels", "--resolution", 4, "--ignore", "copies", "-o", out
    )
    assert outcome.status == 3
    said = " ".join(outcome.out.split())
    assert "In class cat, images like train/cat/" in said
    assert "% of train and 0% of test." in said
    with (out / "issues.csv").open(encoding="utf-8-sig") as file:
        listed = {
            row["file"] for row in csv.DictReader(file) if row["detail"].startswith("kind 1: in class cat")
        }
    assert len(listed) >= 20
    assert listed <= {f"train/cat/{row:04d}.png" for row in striped}
    page = (out / "report.html").read_text(encoding="utf-8")
    first, second = page.split("<figure>")[1:3]
    assert "Kind 1, in train. In class cat, images like these" in first
    assert "The nearest to kind 1 that test has." in second
