"""What the names of files, folders and arrays say about their contents."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

UNSPLIT = "all"  # the one split of a dataset that has none

_SPLIT_WORDS = {
    "train": {"train", "training", "trainset"},
    "test": {"test", "testing", "testset", "t10k"},
    "val": {"val", "valid", "validation", "validate", "valset"},
}
# These count only where the rest of a name says nothing, as in `dev_set`, and yield to the words above.
_RARE_SPLIT_WORDS = {"fit": "train", "learn": "train", "dev": "val", "eval": "test", "evaluation": "test"}
# A folder with one of these in its name, beside train or test, is one more split.
_FURTHER_SPLITS = {"calibration", "dev", "eval", "extra", "holdout", "ood", "pred", "unlabeled", "unlabelled"}
_FILLERS = {"set", "split", "data", "dataset", "images", "image", "imgs", "img", "files"}
MASK_WORDS = {
    *("mask", "masks", "annot", "ann", "annotation", "annotations", "label", "labels"),
    *("gt", "groundtruth", "truth", "target", "targets", "depth"),
    *("seg", "segmentation", "segmentations", "trimap", "trimaps"),
}
OUTPUT_WORDS = {"pred", "predict", "predicted", "prediction"}  # in the name of a model's output for an image
_NAME_BYTES = 200
_IMAGE_WORDS = {"image", "images", "img", "imgs", "jpegimages", "pngimages", "frames", "rgb", "photos"}
_GROUP_WORDS = {"patient", "subject", "participant", "lesion", "video", "study", "scene", "slide", "wsi"}
_ROLE_WORDS = {
    "images": {"", "x", "images", "image", "img", "imgs", "data"},
    "labels": {"y", "labels", "label", "targets", "target", "fine_label", "fine_labels", "class"},
    "groups": {"groups", "group"},
    "label_names": {"label_names", "class_names", "classes"},
}


def class_key(name: str) -> str:
    """What two spellings of one class name share. macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def words(name: str) -> list[str]:
    """A name's words, in lower case.

    `PublicTest` and `public_test` both give public and test. A split's word is parted from what follows it in
    `train2017` and `trainannot`.
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name)).casefold()
    return re.findall(
        r"[^\W_]+", re.sub(r"(train|test|val|valid)(?=\d|annot|mask|label|image|img)", r"\1 ", spaced)
    )


@lru_cache(maxsize=2**16)
def split_word(name: str) -> str | None:
    """`train`, `test` or `val`, if the name holds the word for exactly one of them."""
    found = [split for split, spellings in _SPLIT_WORDS.items() if spellings & set(words(name))]
    return found[0] if len(found) == 1 else _RARE_SPLIT_WORDS.get(rare_spelling(name) or "")


def rare_spelling(name: str) -> str | None:
    """`dev` for `dev_set` and `x_dev`, but nothing for `test_dev` or `dev_notes`."""
    plain = (_FILLERS, _ROLE_WORDS["images"], _ROLE_WORDS["labels"])
    own = [word for word in words(name) if not word.isdecimal() and not any(word in each for each in plain)]
    return own[0] if len(own) == 1 and own[0] in _RARE_SPLIT_WORDS else None


def names_union(name: str) -> bool:
    """`trainval` and `train_val` are usually train and val together, and no split."""
    return "trainval" in words(name) or set(map(split_word, words(name))) - {None} == {"train", "val"}


def _other_words(name: str) -> list[str]:
    rare = rare_spelling(name)
    return [
        word
        for word in words(name)
        if word not in (rare, "trainval") and (word in _RARE_SPLIT_WORDS or not split_word(word))
    ]


def without_split(name: str) -> str:
    return "_".join(_other_words(name))


def role_of(name: str) -> str | None:
    """`x_train` and `train_images` are both `images`."""
    return next((role for role, spellings in _ROLE_WORDS.items() if without_split(name) in spellings), None)


def names_masks(name: str) -> bool:
    return bool(MASK_WORDS & set(words(name)))


def names_images(name: str) -> bool:
    """Whether a folder's name says only that it holds images, or a split: `images`, `train_data`, but not `cats`."""
    return set(qualifier(name)) <= _IMAGE_WORDS


def names_groups(name: str) -> bool:
    """`patient_id` and `Video`, but not `patient_age`."""
    own = [word.removesuffix("id") or "id" for word in words(name)]
    return bool(_GROUP_WORDS & set(own)) and set(own) <= _GROUP_WORDS | {"id", "name", "no", "number"}


def path_parts(path: str) -> tuple[str, ...]:
    text = unicodedata.normalize("NFC", path).replace("\\", "/")
    return tuple(part for part in text.split("/") if part not in ("", "."))


def names_further_split(name: str) -> bool:
    return bool(_FURTHER_SPLITS & set(words(name)))


def qualifier(name: str) -> tuple[str, ...]:
    """What a name says besides its split: `ood` for `test_ood`, and nothing for `Test Set`."""
    return tuple(word for word in _other_words(name) if word not in _FILLERS)


def usual_name(name: str, among: Iterable[str] = ()) -> str:
    """`train`, `val` or `test` for their spellings, and any other name as it is written, as `dev` is `among` val."""
    word = split_word(name)
    if rare_spelling(name) and any(split_word(other) == word and not rare_spelling(other) for other in among):
        word = None
    return word if word and not qualifier(name) else name.strip()


def domains_of(names: Collection[str]) -> dict[str, str]:
    """By split: its domain, where train comes in several, as the trainA and trainB of image translation do."""
    lettered = {
        name: letter.upper()
        for name in names
        if split_word(name) and len(letter := "".join(qualifier(name))) == 1 and letter.isalpha()
    }
    trained = {domain for name, domain in lettered.items() if split_word(name) == "train"}
    return {name: domain for name, domain in lettered.items() if domain in trained and len(trained) > 1}


def name_splits(names: Collection[str]) -> dict[str, str]:
    """The split that each of these neighbouring files or folders is.

    What they share means nothing: `seg_train` and `seg_test` are train and test. `test_ood` keeps its name.
    """
    splits, domains = {name: name for name in names}, domains_of(names)
    names = [name for name in names if name not in domains]
    said = {name: split_word(name) for name in names}
    if set(said.values()) - {None} == {"test"}:
        said |= dict.fromkeys(list(filter(names_union, names))[:1], "train")
    for word in _SPLIT_WORDS:
        rivals = sorted((name for name in names if said[name] == word), key=len)
        rivals = [name for name in rivals if not rare_spelling(name)] or rivals
        shared = {qualifier(name) for name in names if said[name] not in (word, None)}
        plain = [name for name in rivals if not qualifier(name)]
        alike = [name for name in rivals if qualifier(name) in shared]
        if plain:
            splits[word if word in plain else plain[0]] = word
        elif len(alike) == 1:
            splits[alike[0]] = word
        elif len(rivals) == 1 and (word == "train" or not any(map(str.isalpha, qualifier(rivals[0])))):
            splits[rivals[0]] = word  # the only train, or a name such as test_10k
    return splits


def without_shard(stem: str) -> str:
    """`train` for `train-00003-of-00008` and `train_part2`. A year is no shard number."""
    return re.sub(r"(?i)[-_]\d+[-_]of[-_]\d+.*$|[-_. ](?!(19|20)\d\d$)((part|shard)[-_]?)?\d+$", "", stem)


def shards_by_name(stems: Collection[str]) -> dict[str, list[str]]:
    """The stems of each split's shards. Beside shard 1899, 1900 is no year."""
    numbered = {without_shard(stem) for stem in stems if without_shard(stem) != stem}
    shards: dict[str, list[str]] = {}
    for stem in stems:
        name = re.sub(r"[-_. ]\d{4}$", "", stem)
        shards.setdefault(name if name in numbered else without_shard(stem), []).append(stem)
    return shards


def in_reading_order(splits: Iterable[str]) -> list[str]:
    """Train, validation, test, then the others as they came. Of two splits, the later one is held out."""
    places = {"train": 0, "val": 1, "test": 2, None: 3}
    return sorted(splits, key=lambda name: (places[split_word(name)], name != split_word(name)))


def main_pair(splits: Sequence[str]) -> tuple[str | None, str | None]:
    """The splits that play train and test. Validation plays test if there is no test."""
    ordered, domains = in_reading_order(splits), domains_of(splits)
    # The main domain is the first that has a held-out split.
    main = min(domains, key=lambda name: (split_word(name) == "train", domains[name]), default=None)
    ordered = [name for name in ordered if name not in domains or domains[name] == domains[main or name]]
    train, val, test = (
        next((name for name in ordered if split_word(name) == word), None)
        for word in ("train", "val", "test")
    )
    held_out = test or val
    rest = [name for name in ordered if name not in (train, held_out)]
    if held_out or not rest:
        return train, held_out
    if train or len(rest) == 1:
        return train, rest[0]
    return rest[0], rest[1]


def unused_name(stem: str, suffix: str, taken: set[str]) -> str:
    """Unique without regard to case, as Windows and macOS need. The name is added to `taken`."""
    name = stem + suffix
    while class_key(name) in taken:
        name = f"{stem}_{len(taken)}{suffix}"
        stem += "_"
    taken.add(class_key(name))
    return name


def safe_name(name: str) -> str:
    """One visible path component that any system accepts."""
    name = re.sub(r'^\.|[<>:"/\\|?*\x00-\x1f]|[. ]$', "_", name)
    name = name.encode(errors="replace")[-_NAME_BYTES:].decode(errors="ignore")
    return f"_{name}" if re.fullmatch(r"(?i)(|con|prn|aux|nul|com\d|lpt\d|__macosx)(\..*)?", name) else name
