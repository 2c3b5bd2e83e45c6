"""Which image, and which class, each prediction is about."""

import numpy as np
import pytest
from torchvision.datasets import ImageFolder

from mismatch_audit import AuditError, audit_score, load_dataset
from mismatch_audit.core.options.evaluate import PredictionOptions
from mismatch_audit.evaluate.score.models import users_models
from tests.samples import encoded, pictures, put

PNG = encoded(pictures(1)[0])
LABELS = np.random.default_rng(0).integers(3, size=60)  # by the number in a file's name
LISTED = np.random.default_rng(1).permutation(60)
SORTED = np.array(sorted(range(60), key=str))


def sheet(file, header, rows):
    return put(file, "\n".join([header, *(",".join(map(str, row)) for row in rows)]).encode())


def with_lists(root, labels=LABELS, names=("bird", "cat", "dog")):
    for split, numbers in (("train", range(12)), ("test", LISTED)):
        for number in numbers:
            put(root / split / f"{number}.png", PNG)
        sheet(root / f"{split}.csv", "file,label", ((f"{k}.png", names[labels[k]]) for k in numbers))
    return load_dataset(root)


def scored(dataset, predictions, **options):
    """The accuracy, and all notes."""
    models = users_models(dataset, PredictionOptions(predictions=predictions, **options))
    return models.each[0].scores.mean(), " ".join([*models.notes, *models.each[0].notes])


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    return with_lists(tmp_path_factory.mktemp("listed"))


def test_the_released_order_is_kept_and_said(listed):
    accuracy, notes = scored(listed, LABELS[SORTED])
    assert accuracy == 100
    assert "sorted as text (0.png, 1.png, 10.png, ...); --order" in notes


@pytest.mark.parametrize(("order", "numbers"), [("list", LISTED), ("natural", np.arange(60))])
@pytest.mark.parametrize("form", ["labels", "probabilities", "rows"])
def test_another_order_that_fits_is_refused_until_it_is_chosen(listed, tmp_path, order, numbers, form):
    predicted = {
        "labels": LABELS[numbers],
        "probabilities": np.eye(3)[LABELS[numbers]],
        "rows": sheet(tmp_path / "p.csv", "row,pred", enumerate(LABELS[numbers])),
    }[form]
    with pytest.raises(
        AuditError, match=f"sorted as text, and 100% in .*\nPass --order {order}, or --order rows"
    ):
        scored(listed, predicted)
    assert scored(listed, predicted, order=order)[0] == 100
    as_released = 100 * np.mean(LABELS[numbers] == LABELS[SORTED])
    assert scored(listed, predicted, order="rows")[0] == pytest.approx(as_released)


def test_the_command_refuses_and_takes_the_order(audit, tmp_path):
    with_lists(tmp_path / "d")
    np.save(tmp_path / "p.npy", LABELS[LISTED])
    command = ["score", "--dataset", tmp_path / "d", "--predictions", tmp_path / "p.npy"]
    assert audit(*command).refused("test.csv", "sorted", "--order list")
    assert audit(*command, "--order", "list", "--json").json["results"][0]["accuracy"] == 100


def test_a_model_that_guesses_is_not_refused(listed):
    for guesses in np.random.default_rng(2).integers(3, size=(40, 60)):
        assert scored(listed, guesses)[0] < 60


def test_an_order_that_the_dataset_lacks_is_refused():
    split = (pictures(6), np.arange(6) % 2)
    with pytest.raises(AuditError, match="no file names"):
        audit_score((split, split), split[1], order="natural")


def test_numbered_class_folders_follow_image_folder_when_told(tmp_path):
    for split in ("train", "test"):
        for folder in (*map(str, range(12)), "1-b"):
            for name in ("b.png", "a/9.png", "a/10.png", "a-b/1.png"):
                put(tmp_path / "d" / split / folder / name, PNG)
    dataset, samples = load_dataset(tmp_path / "d"), ImageFolder(tmp_path / "d/test").samples
    indices = np.array([index for _, index in samples])
    with pytest.raises(AuditError, match="100% in ImageFolder's order"):
        scored(dataset, indices)
    with pytest.raises(AuditError, match="--order natural or imagefolder"):  # which score alike
        scored(load_dataset(tmp_path / "d", exclude="1-b"), np.arange(48) // 4)
    named = sheet(tmp_path / "named.csv", "file,pred", samples[::-1])
    assert "--order imagefolder" in scored(dataset, named)[1]
    columns = sheet(
        tmp_path / "p.csv", "row," + ",".join(f"p{k}" for k in range(13)), np.c_[:52, np.eye(13)[indices]]
    )
    for predicted in (indices, np.eye(13)[indices], named, columns):
        assert scored(dataset, predicted, order="imagefolder")[0] == 100
    places = users_models(
        dataset, PredictionOptions(predictions=np.arange(52), value="v", order="imagefolder")
    )
    paths = [str(tmp_path / "d" / dataset.images.name(row)) for row in places.rows]
    assert paths == [samples[int(place)][0] for place in places.each[0].scores]


def test_a_lone_column_is_the_probability_of_the_class_in_its_heading(tmp_path, listed):
    dataset, cats = with_lists(tmp_path / "d", LABELS % 2, ("cat", "dog")), LABELS % 2 == 0
    columns = {
        **dict.fromkeys(["prob_cat", "P(cat)", "Cat probability", "cat", "p0"], np.where(cats, 0.9, 0.2)),
        **dict.fromkeys(["prob_dog", "prob", "p1"], np.where(cats, 0.2, 0.9)),
        "is_cat": cats.astype(int),
        "logit_cat": np.where(cats, 0.3, -2),
        "0": (~cats).astype(int),
    }
    for heading, values in columns.items():
        assert scored(dataset, sheet(tmp_path / "p.csv", f"id,{heading}", enumerate(values)))[0] == 100, (
            heading
        )
    with pytest.raises(AuditError, match="line 2: prob_cat is 90"):
        scored(dataset, sheet(tmp_path / "p.csv", "id,prob_cat", [(0, 90)]))
    with pytest.raises(AuditError, match="one of 3 classes"):
        scored(listed, sheet(tmp_path / "p.csv", "id,prob_cat", [(0, 1), (1, 0)]))


@pytest.mark.parametrize("spelling", ["{}", "{}.0", "{:03}", "\u00a0{}\u200b", "{:.18e}"])
def test_an_image_is_found_by_its_id_in_any_spelling(listed, tmp_path, spelling):
    file = sheet(tmp_path / "p.csv", "id,pred", ((spelling.format(k), LABELS[k]) for k in range(60)))
    assert scored(listed, file)[0] == 100


def test_images_without_a_label_are_left_out(tmp_path):
    labels = np.where(np.arange(60) < 5, 3, LABELS)
    result = audit_score(with_lists(tmp_path, labels, ("bird", "cat", "dog", "")), LABELS[SORTED])
    assert (result.results[0]["accuracy"], result.results[0]["n"]) == (100, 55)
    assert "5 test images without a label" in " ".join(result.summary["notes"])
