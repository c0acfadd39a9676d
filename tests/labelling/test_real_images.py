"""The default features and classifier on samples of two test collections, through the command."""

import shutil

import pytest

import ssl_lib

pytestmark = pytest.mark.heavy

SCENES = ["forest", "industrial area", "pasture", "residential area", "river"]


def test_names_labels_and_out_of_distribution_images(shared_data, tmp_path):
    for collection, count in ("eurosat", 24), ("clothing", 4):
        for directory in (shared_data / collection).iterdir():
            (destination := tmp_path / "images" / collection / directory.name).mkdir(parents=True)
            for file in sorted(directory.iterdir())[:count]:
                shutil.copy(file, destination)

    def label(images, *arguments, **options):
        table = ssl_lib.label_images(tmp_path / images, *arguments, **options)
        return table.assign(truth=table["path"].str.split("/").str[-2])

    table = label("images/eurosat", classes=SCENES)
    assert (table["label"] == table["truth"]).mean() >= 0.75

    examples = table.groupby("truth").head(5)
    examples[["path", "truth"]].to_csv(
        tmp_path / "labels.csv", header=["path", "label"], index=False
    )
    predicted = label("images/eurosat", tmp_path / "labels.csv").query("source == 'predicted'")
    assert (predicted["label"] == predicted["truth"]).mean() >= 0.9
    assert predicted.query("status == 'sure'").eval("label == truth").mean() >= 0.9

    table = label("images", classes=["shoes", "hat"])
    scenes, named = table[table["truth"].isin(SCENES)], table.query("truth in ['shoes', 'hat']")
    assert (scenes["status"] == "no_class").mean() >= 0.85
    assert not (scenes["status"] == "sure").any()
    assert (named["label"] == named["truth"]).all() and (named["status"] != "no_class").all()

    table = label("images", classes=["dog", "cat"])
    assert (table["status"] == "no_class").mean() >= 0.85
    assert not (table["status"] == "sure").any()

    table = label("images", classes=["shoes", "not shoes"])
    assert ((table["label"] == "shoes") == (table["truth"] == "shoes")).mean() >= 0.98
