"""The manual's examples, run in a folder that has the files they name. Pages on training run with their packages."""

import csv
import json
import random
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import chdir
from pathlib import Path

import pytest

import passband
from passband.cli import COMMANDS, main, parse
from tests.building.lab import Lab, problems, write_rows
from tests.python_page import python_page
from tests.settings_page import settings_page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUN = ["README", "building", "export", "planning", "policies", "pools", "provenance"]
RUN += ["replenishing", "report", "review", "rewards", "upgrading", "verifiers"]
# These need the Hub, a cluster, a person at a browser, a judge, or a policy that can do the generators' tasks.
ONLY_PARSED = re.compile(r"hf:|--ray|^passband review run( --sample \d+)?$|chain_sum|--judge-model")
ENDPOINT, MODEL = "http://localhost:8000/v1", "Qwen/Qwen3-8B"


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL)


def commands(code):
    lines = (
        shlex.split(line.split(" > ")[0], comments=True) for line in code.replace("\\\n", "").splitlines()
    )
    return [words for words in lines if words[:1] == ["passband"]]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    lab = Lab(folder)
    lab.add_pool("more", problems(5, start=100))
    lab.add_pool("new", problems(5, start=200))
    for name, question in [
        ("aime24", "Count the primes below 90."),
        ("math500", "Integrate sine."),
        ("suite", "Why?"),
    ]:
        write_rows(folder / f"{name}.jsonl", [{"problem": question, "answer": "24"}])
    sheets = {"pool": ["question", "answer"], "new": ["question", "answer"], "aufgaben": ["Frage", "Antwort"]}
    for name, header in sheets.items():
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([header, *(row.values() for row in lab.rows[-5:])])
    (folder / "trainer-output").mkdir()
    chance = random.Random(0)
    groups = [{"id": str(n % 9), "step": n // 3, "rewards": chance.choices([0, 1], k=4)} for n in range(60)]
    write_rows(folder / "trainer-output/groups.jsonl", groups)
    (folder / "weights").mkdir()
    (folder / "weights/config.json").write_text("{}")
    (folder / "weights/model.safetensors").write_text("weights")
    lab.server.model, lab.server.root = MODEL, str(folder / "weights")
    with lab.server:
        yield lab


@pytest.mark.parametrize("name", RUN)
def test_the_examples_run(name, world, tmp_path):
    (page,) = (page for page in PAGES if page.stem == name)
    ran = 0
    with chdir(shutil.copytree(world.folder, tmp_path / "work")):
        world.build("pool.jsonl", eval="aime24.jsonl", out="run")
        for language, code in blocks(page):
            code = re.sub(r"Qwen/Qwen3-\w+", MODEL, code).replace(ENDPOINT, world.server.url)
            if language == "toml":
                passband.Recipe.of(**tomllib.loads(code))
                Path("recipe.toml").write_text(code)
            elif language == "python" and "passband.trl" not in code:  # tests/trl runs those.
                exec(code, {"__name__": "manual"})
                ran += 1
            for words in commands(code) if language == "sh" else ():
                if not ONLY_PARSED.search(" ".join(words)):
                    if "--from" in words:  # The reader has trained meanwhile.
                        (world.folder / "weights/model.safetensors").write_text(f"after {name}, {ran}")
                    main(words[1:])
                    ran += 1
    assert ran


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_commands_parse(page):
    for language, code in blocks(page):
        for words in commands(code) if language == "sh" else ():
            parse(words[1:])


def test_the_settings_page_is_the_schema():
    assert (ROOT / "docs/settings.md").read_text() == settings_page(), "run: python -m tests.settings_page"


def test_the_python_page_is_the_docstrings_of_every_public_name():
    page = (ROOT / "docs/python.md").read_text()
    assert page == python_page(), "run: python -m tests.python_page"
    assert [name for name in passband.__all__ if f"### `{name}`" not in page] == []


def test_help_imports_nothing_heavy():
    script = f"""
import json, sys
from passband.cli import main
for name in {list(COMMANDS)}:
    main([name, "--help"])
print(json.dumps(list(sys.modules)), file=sys.stderr)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"numpy", "scipy", "torch", "aiohttp", "pyarrow"} & set(json.loads(done.stderr))
