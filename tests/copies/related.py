"""Small datasets of related images. They are under 64 px, so only their names and columns tell of overlaps."""

from datetime import datetime, timedelta

import numpy as np
from PIL import Image

from tests.copies.pictures import texture, textures
from tests.layouts import save_csv
from tests.samples import encoded, put


def at_random(rng):
    return "test" if rng.random() < 0.25 else "train"


def save_tiles(root, name, scenes=1, rows=10, columns=12, stride=12, side=24, contrast=1.0):
    """Returns each file name's scene, left and top."""
    rng, places = np.random.default_rng(0), {}
    for number in range(scenes):
        scene = texture(rng, stride * rows + side, stride * columns + side, grain=1.5)
        scene = (128 + contrast * (scene - 128.0)).astype(np.uint8)
        for r, c in np.ndindex(rows, columns):
            x, y = c * stride, r * stride
            file = name.format(s=number, r=r, c=c, x=x, y=y, right=x + side, bottom=y + side)
            put(root / at_random(rng) / file, encoded(scene[y : y + side, x : x + side]))
            places[file] = number, x, y
    return places


def save_video(root, frames=100, name="frame_{:04}.png", seed=0):
    scene = texture(np.random.default_rng(seed), 32, 32 + frames, grain=2)
    for left in range(frames):
        put(root / name.format(left), encoded(scene[:, left : left + 32]))
    return root


def shots(bursts=30, length=4):
    """The image, time and burst of each. Those of a burst share their tone, and are no copies."""
    rng = np.random.default_rng(0)
    tones, layouts = rng.uniform(60, 190, bursts), np.array(textures(bursts, seed=1), float)
    for number, own in enumerate(np.array(textures(bursts * length), float)):
        burst, shot = divmod(number, length)
        image = tones[burst] + 0.6 * (layouts[burst] - 128) + 0.15 * (own - 128)
        when = datetime(2024, 5, 1) + timedelta(hours=7 * burst, seconds=2 * shot)
        yield image.clip(0, 255).astype(np.uint8), when, burst


def save_bursts(root, in_exif=False, **columns):
    """Returns each file name's time and burst. `columns` are functions of the burst."""
    rng, rows, truth = np.random.default_rng(0), [], {}
    for image, when, burst in shots():
        exif, name = Image.Exif(), f"{rng.integers(1 << 40):010x}.jpg"
        if in_exif:
            exif.get_ifd(0x8769)[0x9003] = f"{when:%Y:%m:%d %H:%M:%S}"
        put(root / "images" / name, encoded(image, "JPEG", exif=exif, quality=95))
        cells = [column(burst) for column in columns.values()]
        rows.append((name, burst % 2, "" if in_exif else when, at_random(rng), *cells))
        truth[name] = when, burst
    save_csv(root / "labels.csv", [("file", "label", "timestamp", "split", *columns), *rows])
    return truth


def turned(image, degrees):
    return np.asarray(Image.fromarray(image).rotate(degrees, Image.Resampling.BICUBIC))


def mosaic(photos):
    half = len(photos[0]) // 2
    quarters = [photo[:half, :half] for photo in photos]
    return np.vstack([np.hstack(quarters[:2]), np.hstack(quarters[2:])])


def save_augmented(root, name="{0}_aug{1}.png", plain="{0}.png", versions=None, train=40, val=24, side=32):
    """Train has each photo's `versions`, where None is the original. Returns the paths of the augmentations."""
    photos, augmented = textures(train + val, side), set()
    versions = versions or [None, lambda photo: turned(photo, 12), lambda photo: turned(photo, -15)]
    for number, photo in enumerate(photos):
        for place, change in enumerate(versions if number < train else [None]):
            file = (name if change else plain).format(number, place, f"{number * 7919 + place * 104729:x}")
            path = f"{'train' if number < train else 'val'}/{('cat', 'dog')[number % 2]}/{file}"
            put(root / path, encoded(change(photo) if change else photo))
            augmented |= {path} if change else set()
    return augmented
