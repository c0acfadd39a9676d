"""Stored models predict what they predicted when they were written."""

import shutil

import pytest

import ssl_lib

MODEL_FILES = {
    "gist": "results/model.h5",
    "dinov2": "dinov2-results/model.h5",
    "siglip": "siglip-results/model.h5",
}
MIN_AGREEMENT = 0.97


def assert_predictions_agree(workspace, extractor):
    """Both for the images that the model was fitted on, and for unseen ones."""
    for directory, image_count in [("images", 50), ("unseen", 40)]:
        expected = workspace.read_labels(f"expected/{extractor}-{directory}.csv")
        table = ssl_lib.predict_images(MODEL_FILES[extractor], directory)
        assert table["path"].tolist() == list(expected)
        assert len(table) == image_count
        assert (table["label"] == list(expected.values())).mean() >= MIN_AGREEMENT, directory


@pytest.mark.parametrize("extractor", MODEL_FILES)
def test_model_predicts_from_stored_features(workspace, without_weights, extractor):
    assert_predictions_agree(workspace, extractor)


@pytest.mark.parametrize(
    "extractor",
    ["gist", *(pytest.param(name, marks=pytest.mark.heavy) for name in ("dinov2", "siglip"))],
)
def test_model_predicts_from_images(workspace, extractor):
    shutil.rmtree("cache")
    assert_predictions_agree(workspace, extractor)


def test_model_keeps_its_out_of_distribution_example(workspace):
    table = ssl_lib.predict_images(MODEL_FILES["gist"], "images")
    assert table["path"][table["status"] == "no_class"].tolist() == ["noise/00.png", "noise/01.png"]


def test_existing_directory_keeps_its_features(workspace, without_weights):
    """Extraction would fail without the weights, so the stored pooled outputs must serve."""
    assert len(ssl_lib.label_images("images", out="siglip-results")) == 50
