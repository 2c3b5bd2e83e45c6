import pytest
import torch
from torchvision.transforms import AutoAugment, InterpolationMode
from torchvision.transforms.autoaugment import _apply_op

from mismatch_audit.papers.training import augment


@pytest.fixture
def image():
    torch.manual_seed(0)
    return torch.randint(1, 200, (1, 8, 12, 3), dtype=torch.uint8)


@pytest.mark.parametrize("flip", [False, True])
def test_crops_are_exactly_the_windows_of_the_padded_image(image, flip):
    padded = torch.nn.functional.pad(image[0], (0, 0, 1, 1, 1, 1))
    windows = [padded[top : top + 8, left : left + 12] for top in range(3) for left in range(3)]
    windows += [window.flip(1) for window in windows if flip]
    drawn = augment.crop_and_flip(image.expand(400, -1, -1, -1), 1, flip)
    assert torch.equal(drawn.unique(dim=0), torch.stack(windows).unique(dim=0))


def test_cutout_zeroes_one_clipped_square_after_normalising(image):
    only_cutout = augment.Augmentation(cutout=4)
    inputs = augment.augment(image.expand(500, -1, -1, -1), only_cutout, torch.tensor(0.5), 2)
    blank = (inputs == 0).all(1)
    heights, widths = blank.any(2).sum(1), blank.any(1).sum(1)
    assert torch.equal(blank.sum((1, 2)), heights * widths)
    assert set(heights.tolist()) == set(widths.tolist()) == {2, 3, 4}
    assert blank.any(0).all()


@pytest.mark.parametrize("name", augment.OPERATIONS)
def test_autoaugment_operations_equal_torchvisions(name):
    images = torch.randint(20, 200, (2, 3, 32, 32), generator=torch.manual_seed(0)).byte()
    magnitudes, signed = AutoAugment()._augmentation_space(10, (32, 32))[name]
    magnitude = (-1 if signed else 1) * float(magnitudes[7]) if magnitudes.ndim else 0
    expected = _apply_op(images, name, magnitude, InterpolationMode.NEAREST, None)
    found = augment.OPERATIONS[name](images, -7 / 9)
    assert ((found.int() - expected.int()).abs() <= 1).float().mean() > 0.99


@pytest.mark.parametrize("channels", [1, 3])
def test_autoaugment_draws_for_each_image_and_leaves_its_input_alone(image, channels):
    batch = image[..., :channels].repeat(200, 1, 1, 1)
    result = augment.autoaugment(batch)
    assert (result.shape, result.dtype) == (batch.shape, torch.uint8)
    assert len(result.unique(dim=0)) > 25
    assert len(batch.unique(dim=0)) == 1
