"""Ids as spreadsheets save them."""

import pytest

from mismatch_audit import AuditError, load_dataset
from mismatch_audit.data.ids import id_key
from mismatch_audit.data.table.comparison import main_comparison
from tests.samples import encoded, pictures, put

PNG = encoded(pictures(1)[0])


def with_patients(root, train, test):
    for split, patients in (("train", train), ("test", test)):
        lines = ["file;label;patient_id"]
        for number, patient in enumerate(patients):
            put(root / f"images/{split}{number}.png", PNG)
            lines.append(f"{split}{number}.png;{number % 2};{patient}")
        put(root / f"{split}.csv", "\n".join(lines).encode())
    return load_dataset(root, groups="patient_id")


def test_spellings_of_one_id_agree_and_others_do_not():
    same = [
        ["7", "7.0", "007", "7,0", " 7\u00a0", "7\u200b", "\uff17", "7.000000000000000000e+00"],
        ["0", "000", "0.0"],
        ["1000", "1,000"],
        ["P 7", "P\u00a07", "P  7"],
        *([each] for each in ("1", "1.000", "70", "7.1", "7.10", "p 7", "P07", "P7", "7e00")),
        *([each] for each in ("12345678901234567890", "12345678901234567891")),
    ]
    assert [len(set(map(id_key, each))) for each in same] == [1] * len(same)
    assert len({id_key(each[0]) for each in same}) == len(same)


@pytest.mark.parametrize("spelling", ["{}.0", "{:03}"])
def test_patients_are_shared_however_each_list_spells_them(tmp_path, spelling):
    patients = list(range(1, 16))
    dataset = with_patients(tmp_path, patients * 2, [*map(spelling.format, patients), "", ""])
    assert len(main_comparison(dataset).shared_groups) == 15
    assert len(set(dataset.groups)) == 17


def test_both_forms_in_one_file_are_said(tmp_path):
    dataset = with_patients(tmp_path, ["7", "007", "8"], ["9", "10"])
    assert dataset.groups.tolist() == [0, 0, 1, 2, 3]
    assert any("1 id is" in note and "'7' and '007'" in note for note in dataset.notes)


def test_a_csv_of_groups_is_read_alike_and_a_pattern_is_not(tmp_path):
    names = ["train/7_a.png", "train/8_a.png", "test/007_b.png"]
    for name in names:
        put(tmp_path / "d" / name, PNG)
    file = put(tmp_path / "g.csv", "path,group\n{},7\n{},8\n{},7.0".format(*names).encode())
    assert load_dataset(tmp_path / "d", groups=file).groups.tolist() == [0, 1, 0]
    assert load_dataset(tmp_path / "d", groups=r"(\d+)_").groups.tolist() == [0, 1, 2]


def test_ids_that_a_spreadsheet_rounded_are_refused(tmp_path):
    with pytest.raises(AuditError, match=r"rounded long ids, such as 1\.23457E\+11"):
        with_patients(tmp_path, ["1.23457E+11", "5"], ["1.23457E+11", "6"])


def test_a_missing_value_joins_no_images(tmp_path):
    dataset = with_patients(tmp_path, ["#N/A", "5"], ["#N/A", "6"])
    assert dataset.groups.tolist() == [0, 1, 2, 3]
    assert any("2 images have no group" in note for note in dataset.notes)
