from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3
from torch_fidelity.metric_fid import fid_features_to_statistics, fid_statistics_to_metric

from mismatch_audit import AuditError, extract_features, frechet_distance
from mismatch_audit.data.images.sets import ArrayImages
from mismatch_audit.measure import extract
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.measure.extractors import build_extractor
from mismatch_audit.measure.fused import MaxPoolAfterRelu
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.measure.properties import MEASURES
from mismatch_audit.measure.runner import Runner
from mismatch_audit.runtime import devices
from mismatch_audit.runtime.options import ExtractorOptions
from tests.samples import pictures


def relative_error(found, expected):
    return (np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1)).max()


@pytest.fixture(scope="module")
def fidelity(inception_weights):
    network = FeatureExtractorInceptionV3(
        "i", ["2048"], feature_extractor_weights_path=inception_weights
    ).eval()
    return lambda images: torch.cat(
        [network(torch.tensor(x).permute(2, 0, 1)[None])[0] for x in images]
    ).numpy()


def test_inception_equals_torch_fidelity_at_any_size(inception_weights, fidelity):
    rng = np.random.default_rng(0)
    shapes = [(32, 32), (45, 20), (299, 299), (700, 420), (100, 1000)]
    images = [rng.integers(256, size=(*shape, 3), dtype=np.uint8) for shape in shapes]
    expected = fidelity(images)
    assert 0.1 < expected.std() < 10
    found = extract_features(images, weights=inception_weights, precision="fp32", batch_size=3)
    assert relative_error(found, expected) < 1e-4


def test_fid_equals_torch_fidelitys(inception_weights, fidelity):
    a, b = pictures(3, 0), pictures(3, 1) // 2
    ours = frechet_distance(
        *np.split(extract_features([*a, *b], weights=inception_weights, precision="fp32", batch_size=6), 2)
    )
    # Its eigenvalues of a 2048 x 2048 product take long, so both sets go to the 6 dimensions that they span.
    theirs = np.concatenate([fidelity(a), fidelity(b)]).astype(np.float64)
    spanned = torch.tensor(theirs @ np.linalg.qr(theirs.T)[0])
    expected = fid_statistics_to_metric(*map(fid_features_to_statistics, spanned.split(3)), verbose=False)
    assert ours == pytest.approx(expected["frechet_inception_distance"], rel=1e-4)


def test_torchvisions_inception_is_refused_though_its_layers_have_the_same_names(inception_weights, tmp_path):
    state = torch.load(inception_weights)
    torch.save(state | {"fc.weight": state["fc.weight"][:1000]}, tmp_path / "w.pth")
    with pytest.raises(AuditError, match="1,008 classes"):
        extract_features(pictures(1), weights=tmp_path / "w.pth")


def test_resnet18_equals_timms_own_network_on_a_float_resize():
    images = pictures(4, side=32)
    planes = [
        [Image.fromarray(p).resize((64, 64), Image.BICUBIC) for p in x.astype("f").transpose(2, 0, 1)]
        for x in images
    ]
    x = (np.array(planes) / 255 - np.reshape([0.485, 0.456, 0.406], (3, 1, 1))) / np.reshape(
        [0.229, 0.224, 0.225], (3, 1, 1)
    )
    with torch.no_grad():
        expected = timm.create_model("resnet18.a1_in1k", True, num_classes=0).eval()(torch.tensor(x).float())
    found = extract_features(images, extractor="resnet18", resolution=64, precision="fp32")
    assert relative_error(found, expected.numpy()) < 1e-4


def test_resnet18_has_the_weights_hash_of_timms_network_so_its_cached_features_are_kept():
    own, timms = (build_extractor(name) for name in ("resnet18", "timm:resnet18.a1_in1k"))
    assert replace(own, network=None) == replace(timms, network=None)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize(("stride", "padding"), [(2, 0), (1, 1), (2, 1)])
def test_max_pooling_by_bits_equals_torchs(dtype, stride, padding):
    x = torch.randn(2, 5, 9, 8, generator=torch.Generator().manual_seed(0)).relu().to(dtype)
    assert torch.equal(MaxPoolAfterRelu(stride, padding)(x), torch.max_pool2d(x, 3, stride, padding))


def test_timm_weights_load_from_a_safetensors_file(tmp_path):
    from safetensors.torch import save_file

    network = timm.create_model("test_resnet", num_classes=0).eval()
    save_file(network.state_dict(), tmp_path / "w.safetensors")
    images, config = pictures(2, side=32), network.pretrained_cfg
    x = (torch.tensor(images) / 255 - torch.tensor(config["mean"])) / torch.tensor(config["std"])
    options = {"weights": tmp_path / "w.safetensors", "resolution": 32, "precision": "fp32"}
    found = extract_features(images, extractor="timm:test_resnet", **options)
    assert relative_error(found, network(x.permute(0, 3, 1, 2)).detach().numpy()) < 1e-4


def test_weights_may_have_a_classifier_but_not_the_layers_of_a_deeper_network(tmp_path):
    for name in ("resnet18", "resnet34"):
        torch.save(timm.create_model(name).state_dict(), tmp_path / f"{name}.pth")
    options = {"extractor": "resnet18", "resolution": 32, "precision": "fp32"}
    assert extract_features(pictures(1), weights=tmp_path / "resnet18.pth", **options).shape == (1, 512)
    with pytest.raises(AuditError, match=r"also has layer1\.2"):
        extract_features(pictures(1), weights=tmp_path / "resnet34.pth", **options)


def test_auto_precision_moves_the_distance_by_under_one_percent(cifar):
    features = [
        extract_features(cifar[0][:400], extractor="resnet18", resolution=64, precision=p)
        for p in ("auto", "fp32")
    ]
    auto, exact = (frechet_distance(x[:200], x[200:]) for x in features)
    assert auto == pytest.approx(exact, rel=0.01)


def through(source, images):
    return Measurements(ArrayImages(images), source).features(np.arange(len(images)))


def properties(images):
    return Measurements(ArrayImages(images)).properties(np.arange(len(images)))


@pytest.mark.parametrize(("tolerance", "precision"), [(1e-6, "fp32"), (0.5, "bf16")])
def test_auto_stays_in_fp32_past_its_tolerance(monkeypatch, tolerance, precision):
    monkeypatch.setattr(devices, "fastest_precision", lambda device, training: "bf16")
    monkeypatch.setattr(extract, "PRECISION_TOLERANCE", tolerance)
    source = FeatureSource(ExtractorOptions(extractor="resnet18", resolution=32, device="cpu", batch_size=4))
    images = pictures(4)
    found = through(source, images)
    exact = through(FeatureSource(replace(source.options, precision="fp32")), images)
    assert source.compute.precision == precision
    assert np.array_equal(found, exact) == (precision == "fp32")


def extracted(images, resolution=4):
    source = FeatureSource(ExtractorOptions(extractor="pixels", resolution=resolution))
    measurements = Measurements(ArrayImages(images), source)
    return measurements.features(np.arange(len(images))), measurements.extracted


def test_the_cache_goes_by_content_and_by_preprocessing():
    images = pictures(20)
    first, count = extracted(np.concatenate([images[:15], images[:5]]))
    assert count == 15
    again, count = extracted(images[::-1])
    assert count == 5
    assert np.array_equal(again[::-1][:15], first[:15])
    images[0, 0, 0, 0] ^= 1
    assert extracted(images)[1] == 1
    assert extracted(images, resolution=2)[1] == 20


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b[:-900] + b"x" * 50 + b[-850:], lambda b: b""]
)
def test_a_damaged_cache_file_is_extracted_again(cache, damage):
    expected, _ = extracted(pictures(20))
    [shard] = cache.rglob("*.npz")
    shard.write_bytes(damage(shard.read_bytes()))
    found, count = extracted(pictures(20))
    assert count == 20
    assert np.array_equal(found, expected)


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError(),
        RuntimeError("MPS backend out of memory"),
        RuntimeError("Invalid buffer size: 9.75 GB"),
    ],
)
def test_batches_shrink_after_running_out_of_memory(monkeypatch, error):
    expected = extract_features(pictures(20), extractor="pixels", resolution=16)
    forward = Runner._forward

    def tight(self, images):
        if self.batch_size > 4:
            raise error
        return forward(self, images)

    monkeypatch.setattr(Runner, "_forward", tight)
    assert np.array_equal(
        extract_features(255 - pictures(20), extractor="pixels", resolution=16).round(4),
        (1 - expected).round(4),
    )


def test_weights_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save({"weight": Trap()}, tmp_path / "w.pth")
    with pytest.raises(AuditError, match=r"w\.pth"):
        extract_features(pictures(1), weights=tmp_path / "w.pth")
    assert not (tmp_path / "ran").exists()


def test_properties_of_a_known_image():
    image = np.zeros((1, 16, 24, 3), np.uint8)
    image[:, :8] = 200
    found = dict(zip(MEASURES, properties(image)[0], strict=True))
    expected = {"brightness": 100, "contrast": 100, "colour saturation": 0, "top light": 100, "left light": 0}
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-3)
    assert (found["width"], found["height"]) == (24, 16)
    assert found["edge orientation"] < 0


@pytest.mark.parametrize("shape", [(2, 1), (2, 5), (9, 9), (300, 40)])
def test_properties_are_finite_at_any_size(shape):
    images = np.random.default_rng(0).integers(256, size=(2, *shape, 3), dtype=np.uint8)
    images[0] = 0
    assert np.isfinite(properties(images)).all()


def test_features_are_the_same_across_the_blocks_that_hold_them(monkeypatch):
    monkeypatch.setattr("mismatch_audit.measure.extract._BLOCK_IMAGES", 10)
    images = pictures(45, side=4)
    found = extract_features(images, extractor="pixels", resolution=4, batch_size=4)
    np.testing.assert_allclose(np.sort(found), np.sort(images.reshape(45, -1)) / 255, atol=1e-6)
