"""Figure 4 of the CIFAR-10.2 paper."""

import numpy as np
import pytest
from skimage.metrics import structural_similarity

from mismatch_audit import audit_leaks
from tests.samples import pictures


def test_passing_images_stand_beside_their_nearest_by_ssim(tmp_path):
    ours, first, second = pictures(30, 0, 16), pictures(20, 1, 16), pictures(20, 2, 16)
    ours[:10] = first[:10]
    for name, images in (("ours", ours), ("first", first), ("second", second)):
        np.savez(tmp_path / f"{name}.npz", images=images, labels=np.arange(len(images)) % 10)
    against = [tmp_path / "first.npz", tmp_path / "second.npz"]
    result = audit_leaks(tmp_path / "ours.npz", against=against, ssim=0.99)
    shown = result.results[0]["passing"]
    assert [image["label"] for image in shown] == list("0123456789")
    for image in shown:
        assert image["index"] >= 10
        values = [
            structural_similarity(ours[image["index"]], other, channel_axis=2) for other in (*first, *second)
        ]
        assert [each["ssim"] for each in image["nearest"]] == pytest.approx(
            sorted(values)[::-1][:5], abs=1e-6
        )
        file, index = divmod(int(np.argmax(values)), 20)
        assert (image["nearest"][0]["dataset"], image["nearest"][0]["index"]) == (str(against[file]), index)
    result.save(tmp_path / "out")
    assert (tmp_path / "out/nearest_passing.png").is_file()

    assert audit_leaks(against[0], against=against[:1], ssim=0.99).results[0]["passing"] == []
    assert "passing" not in audit_leaks(tmp_path / "ours.npz", against=against, ssim=1).results[0]
