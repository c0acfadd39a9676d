"""Write fewlabel.yaml, the workflow's conda environment, from pyproject.toml."""

import tomllib
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
HEADER = """\
# For `snakemake --software-deployment-method conda`. The library itself comes from beside the
# Snakefile. Generated from pyproject.toml by `make conda-environment`; do not edit.
"""


def build_environment() -> str:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    requirements = [*project["dependencies"], *project["optional-dependencies"]["deep"]]
    # conda-forge's build of immutables, a dependency of Snakemake, needs no C compiler.
    packages = [f"python{project['requires-python']}", "immutables", "pip", {"pip": requirements}]
    environment = {"channels": ["conda-forge", "nodefaults"], "dependencies": packages}
    return HEADER + yaml.safe_dump(environment)


if __name__ == "__main__":
    Path(__file__).with_name("fewlabel.yaml").write_text(build_environment(), "utf-8")
