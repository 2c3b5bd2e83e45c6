"""What a terminal leaves out when the screen is full."""

from mismatch_audit.checks.judgement import judge
from mismatch_audit.core.blocks import Line, Outcomes, Text, above_the_fold
from mismatch_audit.core.check import NO_CLASSES


def test_a_full_screen_leaves_out_notes_and_never_a_failure():
    failures = [Line("fail", f"check{number}", "word " * 40) for number in range(5)]  # three lines each
    notes = [Line("note", name, "word " * 20, is_minor=True) for name in ("copies", "groups", "labels")]
    skips = [
        Line("skipped", "size", "It could not look."),
        Line("skipped", "annotations", "None.", is_minor=True),
    ]
    outcomes = Outcomes([*failures, *notes, *skips])
    assert outcomes.shortened(23) == outcomes
    *_, shown = above_the_fold([Text("read"), Text("advice"), outcomes])
    folded = Line("note", "groups, labels", "2 notes, which --verbose prints.")
    assert shown.lines == [*failures, notes[0], folded, skips[0]]
    assert outcomes.shortened(1).lines[:5] == failures


def test_a_check_with_nothing_to_check_leaves_nothing_unchecked():
    def said(reason):
        pair = {"dataset": "d", "n_train": 1, "n_test": 1, "notes": []}
        return judge({}, [pair], {}, not_run={"labels": reason}).conclusion()[1].text

    assert said(NO_CLASSES) == "No check failed."
    assert said("the classes have too few images each") == "No check failed, but not all could look."
