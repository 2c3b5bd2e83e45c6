"""Write the files that pin a release. Add what is new in it below, and run this on the released code:

    python -m tests.release.make tests/release/VERSION.tar.xz

A released archive is never made again, or changed.
"""

import contextlib
import io
import json
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

from mismatch_audit import audit_leaks
from mismatch_audit.cli.app import run
from mismatch_audit.papers.training import loop
from tests import layouts
from tests.copies.pictures import textures
from tests.release import contract
from tests.samples import SAVERS, pictures, save_folders, save_npz, splits

CPU = "--device cpu --precision fp32"
FEATURES = f"--extractor pixels --resolution 4 --permutations 199 {CPU}"
RESULTS = {
    "fid": f"fid --dataset shifted --splits 2 {FEATURES}",
    "fid-groups": rf"fid --dataset three --groups (\w+/\w+/\d\d\d) --size 10 --seed 3 --splits 2 {FEATURES}",
    "explain": f"explain --dataset shifted {FEATURES}",
    "leaks": "leaks --dataset shifted --against sources/npz --ssim 0.8 --device cpu",
    "report": f"report --dataset shifted --splits 2 --ssim 0.8 {FEATURES}",
    "bpd": f"bpd --dataset sources/npz --model png {CPU}",
    "classifier": f"classifier --dataset sources/npz --model linear --seeds 2 --epochs 2 {CPU}",
    "gaps": f"gaps --source shifted --target sources/npz --model linear --epochs 2 {CPU}",
    "simulate": "simulate --dim 100 --classes 2",
    "leaks-aligned": "leaks --dataset copied --not-copies not-copies.csv --device cpu",
    "report-aligned": f"report --dataset copied --predictions predictions.npy --splits 2 {FEATURES}",
    "report-boxes": f"report --dataset sources/yolo --splits 2 {FEATURES}",
    "score": f"score --dataset copied --predictions predictions.npy {FEATURES}",
    "samples": f"samples --dataset shifted --samples samples.npz --splits 2 {FEATURES}",
}
PRINTED = {
    "remix": f"remix shifted -o verified --verify --splits 2 {FEATURES}",
    "split": f"split copied -o verified-split --verify --splits 2 {FEATURES}",
    "datasets": "datasets",
    "cache": "cache",
}
REMIXES = {
    **{layout: f"remix sources/{layout} --seed 5" for layout in SAVERS},
    "groups": r"remix three --groups (\w+/\w+/\d\d\d) --counts pooled",
}
SPLITS = {
    "copies": "split copied --seed 5",
    "groups": r"split three --groups (\w+/\w+/\d\d\d) --ratios 60,20,20 --one-per-group",
    "yolo": "split sources/yolo",
    "parquet": "split sources/parquet --ratios train=2,test=1",
    "list": "split copied --list-only",
    "folds": "split sources/npz --folds 3",
}
TRAININGS = {
    "classifier": f"classifier --dataset shifted --model linear --seeds 1 --no-remix --epochs 4 {CPU}",
    "bpd": f"bpd --dataset sources/npz --model vae --no-remix --epochs 2 {CPU}",
}


def audit(line):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert run([*line.split(), "--json"]) == 0, line
    return out.getvalue()


def write_sources():
    for layout, save in SAVERS.items():
        save(Path("sources", layout), splits(12, 6, side=8))
    data = splits(60, 30, seed=1, side=8)
    save_folders(Path("three"), data | {"val": splits(3, 9, seed=2, side=8)["test"]})
    (train, _), (test, labels) = data.values()
    test = np.concatenate([train[:1], train[1:2] | 1, test[2:] // 2])
    save_npz(Path("shifted"), data | {"test": (test, labels)})
    np.savez("samples.npz", np.concatenate([train[:5], pictures(25, seed=3, side=8)]))
    layouts.save_ultralytics(Path("sources/yolo"), layouts.items())
    write_copied()


def write_copied():
    """Three splits with exact and mirrored copies, predictions on its test split, and one pair marked as false."""
    images = np.array(textures(60))
    images[[40, 50, 51, 52]] = images[0], images[1], images[2, :, ::-1], images[3, :, ::-1]
    parts = dict(zip(("train", "val", "test"), np.split(images, [36, 48]), strict=True))
    save_folders(Path("copied"), {name: (own, np.arange(len(own)) % 2) for name, own in parts.items()})
    np.save("predictions.npy", np.arange(12) // 4 % 2)
    [entry] = audit_leaks("copied", device="cpu").results
    ours, theirs = next(pair for pair in entry["review"] if not pair["exact"])["images"]
    cells = [image[key] for image in (ours, theirs) for key in ("split", "path", "id")]
    header = "format,split,file,id,other_split,other_file,other_id"
    Path("not-copies.csv").write_text(f"{header}\n1,{','.join(cells)}\n")


def interrupted(line, step):
    update = loop.Learner.update

    def until(learner):
        if learner.step == step:
            raise KeyboardInterrupt
        update(learner)

    with (
        mock.patch.object(loop, "SECONDS_BETWEEN_SAVES", 0),
        mock.patch.object(loop.Learner, "update", until),
    ):
        assert run(line.split()) == 130


def write_all():
    write_sources()
    for name, line in RESULTS.items():
        audit(f"{line} -o results/{name}")
    Path("printed").mkdir()
    for name, line in PRINTED.items():
        Path("printed", f"{name}.json").write_text(audit(line).replace(str(Path.cwd()), "."))
    for name, line in REMIXES.items():
        audit(f"{line} -o remixes/{name}")
    for name, line in SPLITS.items():
        audit(f"{line} -o splits/{name}")
    for file in Path("splits").glob("*/manifest.json"):  # a list finds its source by an absolute path
        file.write_text(file.read_text().replace(str(Path.cwd()), "."))
    items = {name: contract.torch_items(f"splits/{name}") for name in SPLITS}
    Path("torch_items.json").write_text(json.dumps(items))
    audit("leaks --dataset shifted --ssim 0.8 --write-clean remixes/clean")
    interrupted(f"{TRAININGS['classifier']} -o half/classifier", step=2)
    for name, line in TRAININGS.items():
        audit(f"{line} -o finished/{name}")
    Path("contract.json").write_text(json.dumps({"flags": contract.flags(), "python": contract.signatures()}))
    commands = {"results": RESULTS, "printed": PRINTED, "remixes": REMIXES, "trainings": TRAININGS}
    commands["splits"] = SPLITS
    Path("commands.json").write_text(json.dumps(commands))

    # Pages and figures are large. Of most folders, only their names are kept.
    names = {}
    for file in Path().glob("*/*/*"):
        drawn = file.suffix in (".png", ".pdf", ".html") and file.parts[0] in ("results", "finished")
        if drawn and file.parent.name not in ("fid", "leaks-aligned"):
            names.setdefault(str(file.parent), []).append(file.name)
            file.unlink()
    Path("left_out.json").write_text(json.dumps(names))
    for folder in ("verified", "verified-split"):
        shutil.rmtree(folder)


if __name__ == "__main__":
    archive = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ["MISMATCH_AUDIT_CACHE"] = "cache"
        write_all()
        with tarfile.open(archive, "w:xz") as tar:
            for path in sorted(Path().iterdir()):
                tar.add(path)
