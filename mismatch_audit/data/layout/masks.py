"""Which image files are masks of other images. A mask is never audited, and travels with its image."""

import posixpath
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import permutations
from pathlib import Path

import numpy as np

from mismatch_audit.data.images.decode import Encoded
from mismatch_audit.data.layout.finder import Finder, folder_of, label_path, stem_of, tokens
from mismatch_audit.data.names import (
    MASK_WORDS,
    OUTPUT_WORDS,
    class_key,
    names_images,
    names_masks,
    qualifier,
)
from mismatch_audit.data.options import NONE
from mismatch_audit.data.tree import matches
from mismatch_audit.runtime.errors import AuditError

_ENDINGS = MASK_WORDS | OUTPUT_WORDS
_LOOKED_AT = 5  # files of a folder
_LABEL_SUFFIXES = (".txt", ".xml", ".json")
_IMAGE_FOLDERS = [
    case(name) for name in ("image", "images", "img", "imgs") for case in (str.lower, str.title, str.upper)
]
_MASK_COLOURS = 40  # this many colours cover nearly all of a mask


def find_masks(root: Path, images: Sequence[str], files: Sequence[str], option: str | None) -> frozenset[str]:
    """`files` are the paths of all files below `root`, and `images` those of its image files."""
    if option is not None and option.casefold() == NONE:
        return frozenset()
    folders = defaultdict(list)
    for path in images:
        folders[folder_of(path)].append(path)
    if option is not None:
        beside = (paths for folder, paths in folders.items() if _lies_beside_images(folder, folders))
        return _as_told(root, images, option).union(*beside)
    candidates = {
        folder: found for folder, paths in folders.items() if (found := _named_as_masks(folder, paths))
    }
    named = {path for paths in candidates.values() for path in paths}
    finder = Finder([path for path in images if path not in named] if named else [])
    labels = {class_key(path) for path in files if named and path.lower().endswith(_LABEL_SUFFIXES)}
    stems = _stems(list(labels))

    def has_own_labels(path: str) -> bool:
        stem, label = class_key(stem_of(path)), label_path(path)
        mirrored = label in labels and posixpath.dirname(label) != class_key(posixpath.dirname(path))
        return mirrored or (stem in stems and not finder.has_name(stem))

    masks = frozenset(
        path
        for paths in candidates.values()
        if 2 * sum(map(has_own_labels, paths)) < len(paths) and _are_masks(root, paths, finder, folders)
        for path in paths
    )
    if not masks:
        _refuse_unnamed_masks(root, folders)
    return masks


def is_output(path: str) -> bool:
    """Whether it is named as a model's output, such as 7_predict.png."""
    return not OUTPUT_WORDS.isdisjoint(tokens(stem_of(path).casefold()))


def _as_told(root: Path, images: Sequence[str], option: str) -> frozenset[str]:
    pattern = option.casefold().replace("\\", "/").strip("/")
    ending = f"*{pattern}.*" if pattern[:1] in "_-" else f"*.{pattern.lstrip('.')}"
    masks = frozenset(
        path for path in images if matches(path, [pattern]) or fnmatchcase(path.casefold(), ending)
    )
    if images and len(masks) in (0, len(images)):
        raise AuditError(
            f"--masks '{option}' matches {'every' if masks else 'no'} image in {root}, such as {images[0]}.\n"
            "Give a folder's name, an ending such as _seg, or a glob such as '*.png'."
        )
    return masks


def _named_as_masks(folder: str, paths: Sequence[str]) -> list[str]:
    if any(map(names_masks, folder.split("/"))):
        return list(paths)
    return [path for path in paths if not _ENDINGS.isdisjoint(tokens(stem_of(path).casefold()))]


def _are_masks(root: Path, paths: Sequence[str], finder: Finder, folders: Mapping[str, list[str]]) -> bool:
    """Whether files named as masks are masks. `mask/` beside `no_mask/` may be a class, with files numbered alike."""
    if _lies_beside_images(posixpath.dirname(paths[0]), folders):
        return True
    sample = paths[:: max(1, len(paths) // 50)]
    pairs = [(path, finder.paths[owners[0]]) for path in sample if (owners := finder.owners(path))]
    if 2 * len(pairs) <= len(sample):
        return False
    mask_folder, image_folder = map(posixpath.dirname, pairs[0])
    if all(map(names_images, set(image_folder.split("/")) - set(mask_folder.split("/")))):
        return True
    masks, images = [mask for mask, _ in pairs], [image for _, image in pairs]
    if _could_be_masks_of(root, masks, images):
        return True
    siblings = sum(posixpath.dirname(other) == posixpath.dirname(mask_folder) for other in folders)
    if siblings <= 2 and _stems(paths) == _stems(folders[image_folder]):
        raise _undecided(root, f"{mask_folder}/", f"{image_folder}/", mask_folder.rpartition("/")[2])
    return False


def _lies_beside_images(folder: str, folders: Mapping[str, list[str]]) -> bool:
    """`label/` beside `image/` holds masks, however its files are named."""
    parent, name = posixpath.split(folder)
    only_masks = names_masks(name) and set(qualifier(name)) <= MASK_WORDS
    return only_masks and any(posixpath.join(parent, each) in folders for each in _IMAGE_FOLDERS)


def _refuse_unnamed_masks(root: Path, folders: Mapping[str, list[str]]) -> None:
    """Two folders, or two suffixes in one, with the same names, where only one side looks like masks."""
    twins = defaultdict(list)
    for folder, paths in folders.items():
        twins[posixpath.dirname(folder)].append((f"{folder}/", folder.rpartition("/")[2], paths))
        by_suffix = defaultdict(list)
        for path in paths:
            by_suffix[path.rpartition(".")[2]].append(path)
        twins[f"{folder}/*"] = [(f"{folder}/*.{each}", f"'*.{each}'", own) for each, own in by_suffix.items()]
    for pair in (pair for pair in twins.values() if len(pair) == 2):
        for (shown, flag, paths), (other, _, others) in permutations(pair):
            if (
                len(paths) == len(others)
                and _stems(paths) == _stems(others)
                and _could_be_masks_of(root, paths, others)
            ):
                raise _undecided(root, shown, other, flag)


def _undecided(root: Path, masks: str, images: str, flag: str) -> AuditError:
    return AuditError(
        f"In {root}, the files {masks.lstrip('/')} could be images of their own, "
        f"or the masks of {images.lstrip('/')}.\n"
        f"Pass --masks {flag} if they are masks, and --masks {NONE} if they are not."
    )


def _stems(paths: Sequence[str]) -> set[str]:
    return set(map(stem_of, paths))


def _could_be_masks_of(root: Path, masks: Sequence[str], images: Sequence[str]) -> bool:
    return _look_like_masks(root, masks) and not _look_like_masks(root, images)


def _look_like_masks(root: Path, paths: Sequence[str]) -> bool:
    """Whether a few colours cover each of a few files."""
    for path in paths[:: max(1, len(paths) // _LOOKED_AT)]:
        with suppress(AuditError):  # a damaged file is named when it is needed
            pixels = Encoded(path, root / path).decode()
            step = max(1, min(pixels.shape[:2]) // 128)
            colours = pixels[::step, ::step].reshape(-1, 3) @ np.array([1, 256, 65536])
            counts = np.sort(np.unique(colours, return_counts=True)[1])
            if counts[-_MASK_COLOURS:].sum() < 0.98 * len(colours):
                return False
    return True
