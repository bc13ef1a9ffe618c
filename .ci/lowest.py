"""Prints the lowest versions that pyproject.toml allows: lowest.py GROUP..., where a group is `core` or an extra."""

import re
import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
groups = project["optional-dependencies"] | {"core": project["dependencies"]}
for requirement in (line for group in sys.argv[1:] for line in groups[group]):
    name, floor = re.match(r"([\w.-]+)>=([\w.]+)", requirement).groups()
    # Older CPU builds of torch are on another index, and the other builds take gigabytes.
    if name != "torch":
        print(f"{name}=={floor}")
