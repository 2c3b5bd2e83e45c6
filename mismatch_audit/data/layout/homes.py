"""Where each split's files lie, and what a path becomes in another: `labels/train/1.txt` to `labels/val/1.txt`."""

import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from mismatch_audit.data.layout.finder import folder_of, without_suffix
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.names import UNSPLIT, qualifier, split_word, words
from mismatch_audit.runtime.errors import AuditError

_SPLIT = re.compile(
    r"(?i)train(ing)?|test(ing)?|val(idation|idate|id)?|(?<![a-z])(dev|eval(uation)?|fit|learn)(?![a-z])"
)
_TRAINVAL = re.compile(r"(?i)trainval(id)?")
_TRAIN_AND_VAL = re.compile(r"(?i)train[-_]?val(id)?")
# Among the homes: the key of a source with no splits, whose whole layout is repeated in each new split's folder.
WHOLE = ""
_ANY, _HOME = "\0", "\1"  # in a template: the split's name, and the folder of its images


@dataclass(frozen=True)
class Home:
    split: str
    # The folders that hold only its images, each ending in a slash. Empty if the splits share their folders.
    folders: tuple[str, ...] = ()
    class_folders: bool = False
    inner: str = ""  # what follows the class folder in every path, such as `images/`
    before: "Home | None" = None  # where its files lay in the source, if its folders get other names

    def folder_of(self, path: str) -> str | None:
        return next((folder for folder in self.folders if path.startswith(folder)), None)

    @property
    def spelling(self) -> str:
        """How its files name it, such as `valid`."""
        own = (
            match[0]
            for folder in self.folders
            for name in folder.split("/")
            if (match := self.named_in(name))
        )
        return next(own, self.split)

    def named_in(self, name: str) -> re.Match[str] | None:
        """Where a name says this split. The last place counts: train_val.txt is val's list of the class train."""
        if split_word(self.split) != self.split:
            return re.search(rf"(?i)(?<![^\W_]){re.escape(self.split)}(?![^\W_])", name)
        # A data.yaml may call the folder `test` its val.
        spellings = {self.split, *map(split_word, self.folders)} - {None}
        own = spellings & set(map(split_word, words(name)))
        return next((match for match in [*_SPLIT.finditer(name)][::-1] if split_word(match[0]) in own), None)

    def template(self, path: str, *, of_several: bool = False) -> str:
        """What a file's path shares with that of the same file of another split.

        `of_several` says that the file lists images of several splits, so that `train_val` means both.
        """
        folder = self.folder_of(path)
        names = path.removeprefix(folder or "").split("/")
        for place, name in enumerate(names):
            match = (_TRAIN_AND_VAL if of_several else _TRAINVAL).search(name) or self.named_in(name)
            if match and (folder is None or place == len(names) - 1):
                names[place] = name[: match.start()] + _ANY + name[match.end() :]
        return ("" if folder is None else _HOME) + "/".join(names)

    def path_for(self, template: str) -> str:
        folder = self.folders[0] if self.folders else f"{self.spelling}/"
        return template.replace(_HOME, folder).replace(_ANY, self.spelling)


def names_a_split(template: str) -> bool:
    return _ANY in template or _HOME in template


def is_trainval(path: str) -> bool:
    return _TRAINVAL.search(posixpath.basename(path)) is not None


def without_split_words(path: str, names: Iterable[str]) -> tuple[str, ...]:
    """The words of a path that are no split's, no number, and not among those of `names`."""
    ignored = {"trainval", "of", *(word for name in names for word in words(name))}
    own = (word for word in words(path) if not word.isdecimal() and not split_word(word))
    return tuple(word for word in own if word not in ignored)


def ultralytics_label(image: str) -> str:
    """Where Ultralytics looks for an image's labels."""
    above, found, below = f"/{without_suffix(image)}".rpartition("/images/")
    return f"{above}{'/labels/' if found else ''}{below}.txt"[1:]


def homes_of(stock: Inventory) -> dict[str, Home]:
    homes = {split: _home(stock, split) for split in stock.numbers}
    listed = [home for split, home in homes.items() if not stock.parts[split].homes]
    folders = [folder for home in homes.values() for folder in home.folders]
    # Where lists give the splits, images change folders only if every split has one to itself.
    if all(home.folders for home in listed) and len(set(folders)) == len(folders):
        return homes
    return homes | {home.split: Home(home.split) for home in listed}


def with_new_splits(homes: Mapping[str, Home], names: Collection[str]) -> dict[str, Home]:
    """A home for each of these splits. New ones are modelled on that of train, or else on the first.

    A dataset that has one folder and no split in its name goes whole into a folder for each split.
    """
    made = dict(homes)
    if "val" in names and "val" not in homes and (train := homes.get("train")):
        folders = tuple(_TRAINVAL.sub("train", folder) for folder in train.folders)
        if folders != train.folders:  # beside a val, `trainval` would be taken for the two together
            made["train"] = replace(train, folders=folders, before=train)
    for name in (name for name in names if name not in homes):
        trains = [home for home in homes.values() if split_word(home.split) == "train"]
        same_domain = [home for home in trains if qualifier(home.split) == qualifier(name)]
        model = [*same_domain, *trains, *homes.values()][0]
        templates = [replace(model, folders=()).template(folder) for folder in model.folders]
        template = next(filter(names_a_split, templates), None)
        if not model.folders and model.split != UNSPLIT:
            made[name] = replace(model, split=name)
        elif template is None and len(homes) == 1:
            return {WHOLE: Home(model.split, ("",))} | {name: Home(name, (f"{name}/",)) for name in names}
        else:
            taken = {folder for home in made.values() for folder in home.folders}
            folder = (template or _sibling_template(model, name)).replace(_ANY, name)
            while folder in taken:  # a data.yaml has called the folder `test` its val
                folder = f"{name}_new".join(folder.rsplit(name, 1))
            made[name] = replace(model, split=name, folders=(folder,))
    return made


def _sibling_template(model: Home, split: str) -> str:
    """For folders with names of their own: `images/day1` leads to `images/test`, and `day1/images` to `test/images`."""
    names = model.folders[0].split("/") if model.folders else []
    own = [place for place, name in enumerate(names) if name not in ("images", "")]
    if not own:
        raise AuditError(
            f"The folders of this dataset do not show where a split {split} would go. Pass --list-only."
        )
    names[own[-1]] = _ANY
    return "/".join(names)


def _home(stock: Inventory, split: str) -> Home:
    part, prefix = stock.parts[split], stock.prefix_of(f"{split}/")
    paths = [stock.images[image] for image in stock.numbers[split]]
    own = (stock.sources[prefix].relative(folder) for folder in part.homes)
    folders = tuple(prefix + ("" if folder == "." else f"{folder}/") for folder in own)
    if not folders:
        common = posixpath.commonpath(list(set(map(folder_of, paths)))).split("/")
        unplaced = Home(split)
        depth = max((place + 1 for place, name in enumerate(common) if unplaced.named_in(name)), default=0)
        folders = ("/".join(common[:depth]) + "/",) if depth else ()
    inner = ""
    if part.class_folders:
        below_class = {folder_of(path.removeprefix(folders[0]).partition("/")[2]) for path in paths}
        if len(below_class) == 1:
            inner = f"{below_class.pop()}/".lstrip("/")
    return Home(split, folders, part.class_folders, inner)
