import cv2
import numpy as np
import pytest
from sklearn import metrics

from imaf_core.evaluation.score import SIZE_CLASSES, ObjectCounter, Score
from imaf_core.metrics import Confusion


def test_pixel_figures_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    actual = random.random(500) < 0.2
    predicted = actual ^ (random.random(500) < 0.1)
    pooled = Confusion.of(predicted[:100], actual[:100]) + Confusion.of(predicted[100:], actual[100:])
    assert pooled.figures() == pytest.approx(
        {
            "precision": metrics.precision_score(actual, predicted),
            "recall": metrics.recall_score(actual, predicted),
            "f1": metrics.f1_score(actual, predicted),
            "iou": metrics.jaccard_score(actual, predicted),
            "overall_accuracy": metrics.accuracy_score(actual, predicted),
            "kappa": metrics.cohen_kappa_score(actual, predicted),
            "mean_f1": metrics.f1_score(actual, predicted, average="macro"),
        }
    )


def test_figures_are_undefined_rather_than_zero_without_any_change():
    figures = Score(Confusion(correct_unchanged=9)).to_json()
    assert (figures["f1"], figures["object_recall"], figures["overall_accuracy"]) == (None, None, 1)


@pytest.mark.parametrize("share", [0, 0.3, 0.55, 0.7, 1])
@pytest.mark.parametrize("rows", [1, 7, 60])
def test_objects_count_the_same_in_strips_as_whole(share, rows):
    random = np.random.default_rng(rows)
    mask, cover = random.random((60, 45)) < share, random.random((60, 45)) < 0.5
    count, labels = cv2.connectedComponents(mask.astype(np.uint8), connectivity=4)
    expected = np.zeros((2, len(SIZE_CLASSES)))
    for label in range(1, count):
        covered = cover[labels == label]
        expected[:, sum(covered.size >= size for size in SIZE_CLASSES) - 1] += (1, covered.mean() >= 0.5)
    counter = ObjectCounter()
    for top in range(0, 60, rows):
        counter.add(mask[top : top + rows], cover[top : top + rows])
    assert counter.finish().tolist() == expected.tolist()
