"""A user's type checker sees the public functions' real signatures and result keys."""

import inspect
from pathlib import Path

import pytest

import mismatch_audit

PROGRAM = """
from mismatch_audit import audit_fid, remix
flagged: bool | None = audit_fid("digits", splits=3).results[0]["mismatch"]
remix("digits", "out", seed=1)
audit_fid("digits", spilts=3)
audit_fid("digits", splits="3")
audit_fid("digits").results[0]["mismtach"]
"""


def test_mypy_passes_right_calls_and_names_wrong_ones(monkeypatch):
    api = pytest.importorskip("mypy.api", reason="mypy comes with the extra `dev`")
    monkeypatch.chdir(Path(mismatch_audit.__file__).parents[1])
    program = Path(".mypy_cache", "program.py")
    program.parent.mkdir(exist_ok=True)
    program.write_text(PROGRAM)
    report = api.run([str(program)])[0]
    assert [line.split(":")[1] for line in report.splitlines() if ": error:" in line] == ["5", "6", "7"]


def test_help_shows_each_keyword_with_its_type_and_default():
    splits = inspect.signature(mismatch_audit.audit_fid).parameters["splits"]
    assert (splits.annotation, splits.default, splits.kind) == (int, 5, splits.KEYWORD_ONLY)
