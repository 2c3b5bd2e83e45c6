import numpy as np
import pytest
from scipy import stats

from mismatch_audit.stats import gaussian


def test_defaults_give_the_known_gaps_at_80_percent(audit, tmp_path):
    output = audit("simulate", "--json", "-o", tmp_path).json
    closed, simulated = (output["summary"]["at_80_percent"][way] for way in ("closed_form", "simulated"))
    assert (closed["hardness_gap"], closed["difference_gap"]) == pytest.approx((9.9, 3.2), abs=0.05)
    assert simulated == pytest.approx(closed, abs=0.3)
    assert output["summary"]["largest_deviation"] < 1
    assert [output["results"][k]["src_to_src"] for k in (0, -1)] == pytest.approx([60, 95], abs=2)
    assert (tmp_path / "simulation.png").is_file()


def test_two_classes_have_the_textbook_accuracy():
    margins = np.array([0, 0.5, 2, 6])
    assert gaussian.accuracy_at_margin(margins, 2) == pytest.approx(100 * stats.norm.cdf(margins / 2**0.5))


@pytest.mark.parametrize("classes", [3, 1000])
def test_without_a_margin_accuracy_is_chance(classes):
    assert gaussian.accuracy_at_margin(0, classes) == pytest.approx(100 / classes, rel=1e-3)


def test_the_projected_simulation_equals_sampling_whole_points():
    # So few dimensions that the closed form is far off, and only the true sampling law can agree.
    rng, samples, sizes = np.random.default_rng(0), 90_000, np.array([2, 11, 14])
    mu, shifted = gaussian.draw_means(gaussian.GaussianShift(14, 3, 0.8, 0.6, 0.4), rng)
    assert mu.T @ mu == pytest.approx(np.eye(3))
    assert shifted.T @ shifted == pytest.approx(0.8**2 * np.eye(3))
    assert mu.T @ shifted == pytest.approx(0.8 * 0.6 * np.eye(3))
    cells = gaussian.simulate((mu, shifted), 0.4, sizes, samples, rng)
    labels = np.arange(samples) % 3
    pairs = {"src_to_src": (mu, mu), "src_to_tgt": (mu, shifted), "tgt_to_tgt": (shifted, shifted)}
    for cell, (weights, means) in pairs.items():
        x = means.T[labels] + 0.4 * rng.standard_normal((samples, 14))
        expected = [100 * np.mean((x[:, :q] @ weights[:q]).argmax(axis=1) == labels) for q in sizes]
        assert cells[cell] == pytest.approx(expected, abs=0.8)


@pytest.mark.parametrize(
    ("option", "absent"), [("--alpha-hard", "hardness_gap"), ("--alpha-diff", "difference_gap")]
)
def test_each_coefficient_controls_its_own_gap(audit, option, absent):
    results = audit("simulate", "--classes", 2, option, 1, "--json").json["results"]
    assert all(abs(entry[absent]) < 0.3 for entry in results)
    assert all(entry["closed_form"][absent] == 0 for entry in results)
    assert results[0]["accuracy_gap"] > 0.5


def test_a_model_that_never_reaches_80_percent_still_reports(audit):
    outcome = audit("simulate", "--dim", 4, "--classes", 2, "--sigma", 100, "--alpha-hard", 0)
    assert "closed form gives" in outcome.out
    assert "simulation gives" not in outcome.out
    assert "nan" not in outcome.out


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("--dim", 19),
        ("--dim", 10**9),
        ("--classes", 1),
        ("--alpha-diff", 1.1),
        ("--sigma", 0),
        ("--sigma", "nan"),
    ],
)
def test_impossible_models_are_refused(audit, option, value):
    assert audit("simulate", option, value).refused(option)
