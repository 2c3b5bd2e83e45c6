"""A GPU gives the CPU's figures."""

import numpy as np
import pytest

from mismatch_audit import audit_report, extract_features
from mismatch_audit.runtime.gpus import available_devices
from tests.samples import pictures, splits

GPU = available_devices()[0]
pytestmark = pytest.mark.skipif(GPU == "cpu", reason="no GPU")


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("auto", 0.03)])
def test_inception_features(inception_weights, precision, tolerance):
    images = [*pictures(20, side=32), *pictures(2, side=400)]
    expected = extract_features(images, weights=inception_weights, device="cpu", precision="fp32")
    found = extract_features(images, weights=inception_weights, device=GPU, precision=precision)
    assert np.linalg.norm(found - expected) < tolerance * np.linalg.norm(expected)


def test_distances_verdict_explanation_and_leaks():
    (train, labels), (test, test_labels) = splits(600, 300).values()
    test[0] = train[0] // 4 * 4
    data = (train, labels), (np.minimum(test, 190), test_labels)
    cpu, gpu = (audit_report(data, extractor="pixels", device=d).results[0] for d in ("cpu", GPU))
    assert gpu["fid"]["fid_across"] == pytest.approx(cpu["fid"]["fid_across"], rel=1e-4)
    assert gpu["fid"]["statistics"] == pytest.approx(cpu["fid"]["statistics"], abs=0.005)
    assert gpu["explain"]["auc"] == pytest.approx(cpu["explain"]["auc"], abs=0.005)
    assert [p["ssim"] for p in gpu["leaks"]["pairs"]] == pytest.approx(
        [cpu["leaks"]["pairs"][0]["ssim"]], abs=1e-5
    )
