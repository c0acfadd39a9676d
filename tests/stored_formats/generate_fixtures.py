"""Write a fixture of every stored format with a released fewlabel.

From the repository root, with COMMIT as the release's short hash:

    mkdir /tmp/release && git archive COMMIT | tar -x -C /tmp/release
    python -m venv /tmp/release/.venv && /tmp/release/.venv/bin/pip install /tmp/release
    /tmp/release/.venv/bin/python tests/stored_formats/generate_fixtures.py \
        /srv/fixtures tests/stored_formats/COMMIT

The first argument is a working directory, which is created and then deleted. Its absolute path is
stored in state.json, so it must name no user or host. SigLIP 2 and DINOv2 are downloaded if needed.

Never regenerate a committed directory: it stands for files that users already have, and PNG bytes,
which the content hashes cover, differ between Pillow versions.
"""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
from PIL import Image, ImageDraw

COMMAND = Path(sys.executable).with_name("fewlabel")
CLASSES = ("circle", "square", "stripes", "triangle")
SIDE = 64
CONFIG = """\
targets: [shapes]
datasets:
  shapes: {source: ../images, exclude: [noise]}
features: gist
shards: 1
pca: {components: 6}
trials: {labels_per_class: [1, 3], seeds: 2, methods: [laprls, knn], featured: laprls}
methods:
  knn: {grid: {k: [1, 3]}}
"""
# Reports, figures, logs and locks, which no release reads back.
IGNORED = shutil.ignore_patterns("*.html", "figures", "logs", ".*")


def draw_image(class_name, rng):
    if class_name == "noise":
        return Image.fromarray(rng.integers(0, 256, (16, 16, 3), np.uint8)).resize((SIDE, SIDE), 0)
    image = Image.new("RGB", (SIDE, SIDE), tuple(rng.integers(190, 256, 3).tolist()))
    draw, colour = ImageDraw.Draw(image), tuple(rng.integers(0, 150, 3).tolist())
    circle = (*rng.uniform(26, 38, 2), rng.uniform(16, 25))
    if class_name == "circle":
        draw.circle(circle[:2], circle[2], colour)
    elif class_name == "stripes":
        period, slant = rng.integers(8, 15), rng.integers(-12, 13)
        for x in range(-16, SIDE + 16, period):
            draw.line((x, 0, x + slant, SIDE), colour, int(period // 2))
    else:
        side_count = {"square": 4, "triangle": 3}[class_name]
        draw.regular_polygon(circle, side_count, rng.uniform(-25, 25), colour)
    return image


def write_images(directory, counts, seed):
    rng = np.random.default_rng(seed)
    for class_name, count in counts.items():
        Path(directory, class_name).mkdir(parents=True)
        for index in range(count):
            draw_image(class_name, rng).save(f"{directory}/{class_name}/{index:02}.png")


def run_command(*arguments):
    subprocess.run([COMMAND, *arguments], check=True)


def read_rows(file):
    with Path(file).open(newline="", encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


def write_rows(file, rows):
    with Path(file).open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def get_true_label(path):
    return path.partition("/")[0].replace("noise", "(none)")


def annotate_rows(file, row_count, get_label=get_true_label):
    """Fill in the first `row_count` blank labels of `file`."""
    rows = read_rows(file)
    for row in [row for row in rows if not row["label"]][:row_count]:
        row["label"] = get_label(row["path"])
    write_rows(file, rows)


def run_review():
    """Confirm a label and merge a class, which only the review page can do."""
    arguments = [COMMAND, "review", "images", "--out", "results", "--no-browser", "--port", "0"]
    paths = [row["path"] for row in read_rows("results/predictions.csv")]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server:
        url = next(line for line in server.stdout if line.startswith("Review at")).split()[-1]
        next(line for line in server.stdout if line.startswith("Ready"))

        def request(route, **body):
            content = json.dumps({"tab": "tab", **body}).encode() if body else None
            message = Request(f"{url}api/{route}", content, {"Content-Type": "application/json"})
            return json.load(build_opener(ProxyHandler({})).open(message))

        def annotate(edit, path, label, **options):
            image = {"id": paths.index(path), "label": label, "seen": 0}
            request("answer", edit=edit, images=[image], **options)

        try:
            state = request("state")
            while state["phase"] != "ready":
                state = request(f"state?after={state['version']}")
            annotate(1, "stripes/00.png", "stripes", keep=True)
            annotate(2, "circle/11.png", "disc", picked=True)
            class_ids = {entry["name"]: entry["id"] for entry in request("state")["classes"]}
            request("merge", edit=3, id=class_ids["disc"], into=class_ids["circle"])
            request("finish", report=False)
        except BaseException:
            server.kill()
            raise
        server.communicate()


def write_results():
    label = ("label", "images", "--out", "results", "--features", "gist")
    run_command(*label, "--labels", "examples.csv")

    annotate_rows("results/next.csv", 3)
    rows = [row for row in read_rows("results/next.csv") if row["path"] != "noise/00.png"]
    write_rows("results/next.csv", [*rows, {"path": "noise/00.png", "label": "(none)"}])
    run_command(*label)

    rows = read_rows("results/predictions.csv")
    errors = [row for row in rows if get_true_label(row["path"]) not in (row["label"], "(none)")]
    assert errors, "GIST made no error to correct"
    for row in errors[:2]:
        row["label"] = get_true_label(row["path"])
    write_rows("results/predictions.csv", rows)
    run_command(*label)

    write_rows("mistake.csv", [{"path": "stripes/11.png", "label": "circle"}])
    run_command(*label, "--labels", "mistake.csv")
    run_command("undo", "results")
    run_command(*label)
    run_review()

    run_command("check", "results", "-n", "12", "--seed", "7")
    annotate_rows("results/check.csv", 6)
    run_command("check", "results")
    run_command("export", "results", "--to", "export")
    shutil.copy("export/manifest.csv", "expected/manifest.csv")

    shutil.copytree("results", "completed")
    annotate_rows("completed/check.csv", 6)
    run_command("check", "completed")
    shutil.copy("completed/accuracy.csv", "expected/completed-check-accuracy.csv")


def write_find_results():
    find = ("find", "images", "--out", "find", "--features", "siglip", "-n", "8")
    run_command(*find, "--like", "unseen/triangle/00.png", "--text", "a triangle")
    annotate_rows("find/next.csv", 2, lambda path: "yes" if "triangle" in path else "no")
    rows = read_rows("find/next.csv")
    write_rows("find/next.csv", [*rows, {"path": "square/00.png", "label": "no"}])
    run_command(*find)


def write_models():
    Path("classes.csv").write_text(
        "name,description\ncircle,\nsquare,\nstripes,a pattern of vertical lines\ntriangle,\n"
    )
    # The other two classes have their names alone.
    write_rows("two-classes.csv", read_rows("examples.csv")[:4])
    run_command(
        *("label", "images", "--out", "siglip-results", "--features", "siglip"),
        *("--classes", "classes.csv", "--labels", "two-classes.csv"),
    )
    run_command(
        *("label", "images", "--out", "dinov2-results", "--features", "dinov2"),
        *("--labels", "examples.csv"),
    )
    directories = {"gist": "results", "dinov2": "dinov2-results", "siglip": "siglip-results"}
    for extractor, directory in directories.items():
        for images in ("images", "unseen"):
            name = f"{extractor}-{images}"
            run_command("predict", f"{directory}/model.h5", images, "--out", name)
            shutil.copy(f"{name}/predictions.csv", f"expected/{name}.csv")


def main(working_directory, destination):
    working_directory.mkdir()
    try:
        os.chdir(working_directory)
        os.environ.update(FEWLABEL_CACHE=str(working_directory / "cache"), TZ="UTC")
        write_images("images", dict.fromkeys(CLASSES, 12) | {"noise": 2}, seed=0)
        write_images("unseen", dict.fromkeys(CLASSES, 10), seed=1)
        examples = [f"{name}/{index:02}.png" for name in CLASSES for index in range(2)]
        write_rows("examples.csv", [{"path": p, "label": get_true_label(p)} for p in examples])
        Path("expected").mkdir()
        write_results()
        write_find_results()
        write_models()

        Path("workflow").mkdir()
        Path("workflow/config.yaml").write_text(CONFIG)
        subprocess.run([COMMAND, "run", "tables", "--cores", "1"], cwd="workflow", check=True)

        directories = ("images", "unseen", "expected", "results", "siglip-results", "find")
        for name in (*directories, "cache/fewlabel-store", "workflow"):
            shutil.copytree(name, destination / name, ignore=IGNORED)
        (destination / "dinov2-results").mkdir()
        for name in ("examples.csv", "mistake.csv", "two-classes.csv", "dinov2-results/model.h5"):
            shutil.copy(name, destination / name)
    finally:
        shutil.rmtree(working_directory)


if __name__ == "__main__":
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
