"""Seeded images with as much detail as photos."""

import numpy as np
from scipy import ndimage

from mismatch_audit.measure.detail import detail


def texture(rng, height=32, width=None, grain=None):
    grain = grain or height / 32
    noise = rng.normal(size=(height, width or height))
    field = sum(sigma * ndimage.gaussian_filter(noise, sigma * grain) for sigma in (0.8, 2))
    grey = (128 + 45 * (field - field.mean()) / field.std()).clip(0, 255).astype(np.uint8)
    return np.stack([grey] * 3, axis=2)


def textures(count, side=32, seed=0):
    rng = np.random.default_rng(seed)
    return [texture(rng, side) for _ in range(count)]


def reader(images):
    details = [detail(image) for image in images]
    return lambda rows: [details[row] for row in rows]


def pairs_of(copies):
    return set(zip(copies.a.tolist(), copies.b.tolist(), strict=True))
