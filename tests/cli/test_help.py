import re
import shlex

import pytest

from passband import Recipe
from passband.cli import COMMANDS, main, parse


@pytest.fixture
def help_of(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")

    def page(command):
        main([command, "--help"])
        return capsys.readouterr().out

    return page


@pytest.mark.parametrize("command", COMMANDS)
def test_help_opens_with_an_example_that_parses_and_then_its_flags(command, help_of):
    page = help_of(command)
    example, first = re.search(r"Example:\n(.*?)\n\nStart with these:\n(.*?)(\n\n|$)", page, re.S).group(1, 2)
    assert page[: page.index("Example:")].count("\n") <= 6
    for line in example.replace("\\\n", "").splitlines():
        assert shlex.split(line)[:2] == ["passband", command]
        parse(shlex.split(line)[1:])
    assert re.findall(r"^  (--[\w-]+)", first, re.M) == list(dict.fromkeys(re.findall(r"--[\w-]+", example)))
    assert page.count("Required.") == first.count("Required.")
    assert set(re.findall(r"--(?:no|empty)-[\w-]+", page)) <= {"--no-eval", "--no-browser"}
    assert max(map(len, page.splitlines())) <= 80


def test_builds_help_lists_every_setting_once(help_of):
    listed = re.findall(r"^  --([\w-]+)", help_of("build"), re.M)
    settings = {name.strip("_").replace("_", "-") for name in Recipe.model_fields}
    assert sorted(listed) == sorted(settings - {"pools"} | {"config", "add"})
