"""Where each split's files lie, and what a path becomes in another: `labels/train/1.txt` to `labels/val/1.txt`."""

import posixpath
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.names import UNSPLIT, split_word, words
from mismatch_audit.runtime.errors import AuditError

_SPLIT = re.compile(r"(?i)train[-_]?val(id)?|train(ing)?|test(ing)?|val(idation|id)?")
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
        if split_word(self.split) != self.split:
            return re.search(rf"(?i)(?<![^\W_]){re.escape(self.split)}(?![^\W_])", name)
        # A data.yaml may call the folder `test` its val.
        spellings = {self.split, *map(split_word, self.folders)} - {None}
        own = spellings & set(map(split_word, words(name)))
        return next((match for match in _SPLIT.finditer(name) if split_word(match[0]) in own), None)

    def template(self, path: str) -> str:
        """What a file's path shares with that of the same file of another split."""
        folder = self.folder_of(path)
        names = path.removeprefix(folder or "").split("/")
        for place, name in enumerate(names):
            match = self.named_in(name)
            if match is None and "trainval" in "".join(words(name)):
                match = _SPLIT.search(name)
            if match and (folder is None or place == len(names) - 1):
                names[place] = name[: match.start()] + _ANY + name[match.end() :]
        return ("" if folder is None else _HOME) + "/".join(names)

    def path_for(self, template: str) -> str:
        folder = self.folders[0] if self.folders else f"{self.spelling}/"
        return template.replace(_HOME, folder).replace(_ANY, self.spelling)


def names_a_split(template: str) -> bool:
    return _ANY in template or _HOME in template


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
    new = [name for name in names if name not in homes]
    model = next((home for home in homes.values() if home.split == "train"), next(iter(homes.values())))
    if not new:
        return dict(homes)
    template = replace(model, folders=()).template(model.folders[0]) if model.folders else ""
    if names_a_split(template) or (not model.folders and model.split != UNSPLIT):
        made = {
            name: replace(model, split=name, folders=(template.replace(_ANY, name),) if template else ())
            for name in new
        }
        return {**homes, **made}
    if len(homes) > 1:
        raise AuditError(
            f"The folders of this dataset do not show where a split {new[0]} would go. Pass --list-only."
        )
    return {WHOLE: Home(model.split, ("",))} | {name: Home(name, (f"{name}/",)) for name in names}


def _home(stock: Inventory, split: str) -> Home:
    part, prefix = stock.parts[split], stock.prefix_of(f"{split}/")
    paths = [stock.images[image] for image in stock.numbers[split]]
    own = (stock.sources[prefix].relative(folder) for folder in part.homes)
    folders = tuple(prefix + ("" if folder == "." else f"{folder}/") for folder in own)
    if not folders:
        common = posixpath.commonpath(list(map(posixpath.dirname, paths))).split("/")
        unplaced = Home(split)
        depth = max((place + 1 for place, name in enumerate(common) if unplaced.named_in(name)), default=0)
        folders = ("/".join(common[:depth]) + "/",) if depth else ()
    inner = ""
    if part.class_folders:
        below_class = {posixpath.dirname(path.removeprefix(folders[0]).partition("/")[2]) for path in paths}
        if len(below_class) == 1:
            inner = f"{below_class.pop()}/".lstrip("/")
    return Home(split, folders, part.class_folders, inner)
