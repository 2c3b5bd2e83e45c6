"""Published recipes, the encoders of transformers, and the user's own function."""

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from torch import nn

from mismatch_audit import AuditError, audit_fid, audit_leaks, audit_report, extract_features
from mismatch_audit.measure import extractors
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.runtime.options import ExtractorOptions
from tests.copies.pictures import textures
from tests.measure.test_features import relative_error
from tests.samples import pictures, save_npz, splits

MEAN, STD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
VIT = TINY | {"image_size": 16, "patch_size": 8}


def noise(*shapes):
    rng = np.random.default_rng(0)
    return [
        rng.choice(np.uint8([0, 90, 255]), (*shape, 3)) for shape in shapes
    ]  # on which bicubic overshoots


def normalised(images):
    return ((torch.tensor(np.array(images)) / 255 - MEAN) / STD).permute(0, 3, 1, 2)


def source_of(extractor, **options):
    return FeatureSource(ExtractorOptions(extractor=extractor, precision="fp32", **options))


@torch.no_grad()
def test_dinov2_is_the_class_token_of_vit_s_and_says_so():
    images, source = pictures(2, side=28), source_of("dinov2", resolution=28, batch_size=2)
    model = transformers.Dinov2Model.from_pretrained("facebook/dinov2-small")
    [(_, found)] = source.runner(source.compute).run(enumerate(images))
    assert relative_error(found, model(normalised(images)).last_hidden_state[:, 0].numpy()) < 1e-4
    assert (source.distance_name, source.extractor.published) == ("FD-dinov2-ViT-S", None)


@torch.no_grad()
def test_dinov2_large_follows_the_recipe_and_only_then_takes_its_name(monkeypatch):
    model = transformers.Dinov2Model(transformers.Dinov2Config(**TINY)).eval()  # in place of ViT-L's 1.2 GB
    monkeypatch.setattr(extractors.hub_encoder, "load_model", {"facebook/dinov2-large": model}.get)
    images = noise((32, 32), (224, 224), (500, 100), (1500, 1500))
    resized = [Image.fromarray(image).resize((224, 224), Image.BICUBIC) for image in images]
    found = extract_features(images, extractor="dinov2-large", precision="fp32")
    assert relative_error(found, model(normalised(resized)).last_hidden_state[:, 0].numpy()) < 1e-6
    sources = [source_of("dinov2-large", resolution=side) for side in (None, 112)]
    assert [each.distance_name for each in sources] == ["FD-DINOv2", "FD-dinov2-large"]
    assert [bool(each.extractor.published) for each in sources] == [True, False]


def test_inception_clean_resizes_each_channel_as_floats_and_clips(monkeypatch):
    plain = extractors.Extractor(nn.Flatten(), 299, None, (128 / 255,) * 3, (128 / 255,) * 3)
    monkeypatch.setattr(extractors, "_inception", lambda *_: plain)
    images = noise((32, 32), (45, 20), (299, 299), (700, 420), (100, 1000))
    planes = [
        [Image.fromarray(p).resize((299, 299), Image.BICUBIC) for p in x.astype("f").transpose(2, 0, 1)]
        for x in images
    ]
    source = source_of("inception-clean")
    [(_, found)] = source.runner(source.compute).run(enumerate(map(source.network_input, images)))
    assert np.abs(found * 128 + 128 - np.clip(planes, 0, 255).reshape(5, -1)).max() < 0.01
    assert source.distance_name == "clean-FID"


def classifier():
    model = transformers.ViTForImageClassification(transformers.ViTConfig(**VIT))
    return model, lambda x: model.vit(x).last_hidden_state[:, 0]


def two_towers():
    model = transformers.CLIPModel(
        transformers.CLIPConfig(text_config=TINY, vision_config=VIT, projection_dim=5)
    )
    return model, lambda x: model.visual_projection(model.vision_model(x).pooler_output)


def convolutional():
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1], layer_type="basic")
    model = transformers.ResNetModel(config)
    return model, lambda x: model(x).last_hidden_state.mean(dim=(2, 3))


@pytest.mark.parametrize("build", [classifier, two_towers, convolutional])
@torch.no_grad()
def test_an_encoder_of_transformers_gives_what_it_gives_after_its_own_processor(build, tmp_path):
    model, features_of = build()
    model.eval().save_pretrained(tmp_path)
    if build is convolutional:  # which has no mean, and gives BGR
        processor = transformers.MobileViTImageProcessor(size={"shortest_edge": 16}, crop_size=16)
    else:
        processor = transformers.ViTImageProcessor(size=16, image_mean=[0.1, 0.2, 0.7], image_std=[0.5, 1, 2])
    processor.save_pretrained(tmp_path)
    images = pictures(3)
    expected = features_of(processor(list(images), return_tensors="pt")["pixel_values"])
    found = extract_features(images, extractor=f"hf:{tmp_path}", precision="fp32")
    assert relative_error(found, expected.numpy()) < 1e-4


def test_a_model_that_is_no_whole_vision_encoder_is_refused(tmp_path):
    transformers.BertModel(transformers.BertConfig(**TINY, vocab_size=9)).save_pretrained(tmp_path / "text")
    transformers.ViTModel(transformers.ViTConfig(**VIT)).save_pretrained(tmp_path / "cut")
    transformers.ViTConfig(**VIT | {"num_hidden_layers": 2}).save_pretrained(tmp_path / "cut")
    (tmp_path / "empty").mkdir()
    for folder, phrase in {"text": "takes no images", "cut": "lack", "empty": "model.safetensors"}.items():
        with pytest.raises(AuditError, match=phrase):
            extract_features(pictures(1), extractor=f"hf:{tmp_path / folder}")


def corner(images):
    assert (images.dtype, images.shape[1]) == (torch.uint8, 3)
    return images[:, :, :2, :2].flatten(1)


def test_a_function_gets_each_image_at_its_own_size_or_at_the_resolution():
    images = noise((8, 8), (8, 8), (5, 9), (8, 8))
    expected = [image[:2, :2].transpose(2, 0, 1).ravel() for image in images]
    assert np.array_equal(extract_features(images, extractor=corner), expected)
    assert extract_features(images, extractor=nn.Flatten(), resolution=3).shape == (4, 27)


def test_a_function_is_never_served_the_features_of_its_earlier_self(cache):
    images, scale, calls = np.array(textures(24)), [1], []

    def embed(batch):
        calls.append(len(batch))
        return corner(batch).numpy() * float(scale[0])

    first = extract_features(images, extractor=embed)
    scale[0] = 2
    assert np.array_equal(extract_features(images, extractor=embed), 2 * first)
    for _ in range(2):  # the copies that features find are cached too
        calls.clear()
        audit_leaks((images[:16], images[16:]), extractor=embed)
        assert sum(calls) == 24
    assert not (cache / "features").exists()


def test_a_module_runs_in_eval_mode_and_is_left_as_it_was():
    class Network(nn.Sequential):
        def forward(self, images):
            return super().forward(corner(images).float())

    network, images = Network(nn.BatchNorm1d(12), nn.Dropout(), nn.Identity().eval()), pictures(5)
    with torch.autocast("cpu"):
        found = extract_features(images, extractor=network)
    assert found == pytest.approx(extract_features(images, extractor=corner), rel=1e-4)
    assert [each.training for each in network.modules()] == [True, True, True, False]
    assert not network[0].running_mean.any()


@pytest.mark.usefixtures("distinct_images")
def test_an_audit_takes_a_function_and_ignores_the_callers_autocast(tmp_path):
    data = splits()
    data["test"][0][:] //= 2
    folder, options = save_npz(tmp_path / "d", data), {"splits": 1, "permutations": 199}
    expected = audit_fid(folder, extractor="pixels", resolution=2, **options).results[0]
    with torch.autocast("cpu"):
        result = audit_report(folder, extractor=lambda x: corner(x) / 255, resolution=2, ssim=1, **options)
    assert result.results[0]["fid"]["metric"] == "FD-lambda"
    assert result.results[0]["fid"]["fid_across"] == pytest.approx(expected["fid_across"], rel=0.02)
    assert result.provenance["options"]["extractor"] == "<lambda>"


@pytest.mark.parametrize(
    ("extractor", "phrase"),
    [
        (nn.Conv2d(3, 1, 1), "given uint8 images"),
        (nn.Identity(), r"not \(1, d\)"),
        (lambda x: {"features": x}, "gave a dict"),
        (nn.Flatten(), "differ in size"),
        (lambda x: corner(x) * np.nan, "NaN"),
        (nn.Flatten, "a name, a function or a module"),
    ],
)
def test_a_function_that_gives_no_features_is_refused(extractor, phrase):
    with pytest.raises(AuditError, match=phrase):
        extract_features(noise((4, 4), (5, 5)), extractor=extractor)
