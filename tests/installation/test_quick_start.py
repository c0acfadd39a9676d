"""The README's first commands, as printed, in a checkout that has no environment yet."""

import csv
import os
import re
import shutil
import subprocess
import sys

import pytest
from PIL import Image

pytestmark = pytest.mark.heavy


@pytest.fixture
def checkout(copy_checkout, tmp_path):
    return copy_checkout(tmp_path / "a checkout")


def run_quick_start(checkout, **variables):
    script = re.search(r"```sh\n(.*?)```", (checkout / "README.md").read_text(), re.DOTALL)[1]
    environment = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    environment.pop("PYTHONWARNINGS")
    return subprocess.run(
        ["sh", "-ec", script],
        cwd=checkout,
        env=environment | variables,
        capture_output=True,
        text=True,
    )


def test_quick_start_labels_a_directory(checkout):
    (checkout / "photos").mkdir()
    for index, colour in enumerate(["tan", "peru", "azure", "teal", "silver", "gray"]):
        Image.new("RGB", (64, 64), colour).save(checkout / f"photos/{index}.jpg")
    result = run_quick_start(checkout)
    assert result.returncode == 0, result.stderr
    with (checkout / "labelled/predictions.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["path"] for row in rows] == [f"{index}.jpg" for index in range(6)]
    assert {row["label"] for row in rows} <= {"cardboard", "glass", "metal"}
    assert (checkout / ".venv/lib/python3.14").is_dir()
    assert not list(checkout.glob(".venv/lib/*/site-packages/tokenizers"))

    moved = checkout.rename(checkout.with_name("moved"))
    (link := checkout.with_name("link")).symlink_to(moved / "fewlabel")
    assert subprocess.check_output([link, "--version"], text=True).startswith("fewlabel ")


def test_missing_python_stops_with_instructions(checkout):
    (checkout / ".python-version").write_text("3.99\n")
    result = run_quick_start(checkout, UV_PYTHON_DOWNLOADS="never")
    assert result.returncode
    assert "Python 3.99 is not installed" in result.stderr
    assert "python.org/downloads" in result.stderr


def test_missing_compiler_stops_with_instructions(checkout):
    path = os.pathsep.join([os.environ["PATH"], os.path.dirname(sys.executable)])  # noqa: PTH120
    result = run_quick_start(checkout, CC=shutil.which("false"), PATH=path)
    assert result.returncode
    assert "needs a C compiler" in result.stderr
