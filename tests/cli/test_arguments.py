"""Each word of a command line goes to the flag, or the pool, that its user meant."""

import shlex
from pathlib import Path

import pytest
from cyclopts import CycloptsError

import passband.building
from passband.cli import main, parse

URL = "http://localhost:8000/v1"


@pytest.fixture
def build(tmp_path, monkeypatch):
    """The pools and the settings that a command line gives to `passband.build`."""
    monkeypatch.chdir(tmp_path)
    for name in ("pool.jsonl", "more.jsonl", "a", "b"):
        Path(name).touch()
    calls = []
    monkeypatch.setattr(passband.building, "build", lambda *pools, **given: calls.append((pools, given)))

    def run(line):
        parse(["build", *shlex.split(line)])()
        pools, given = calls.pop()
        return pools, {name: value for name, value in given.items() if value}

    return run


@pytest.mark.parametrize(
    ("flag", "values"),
    [
        ("--row-verifiers", "mine:a mine:b"),
        ("--row_verifiers", "mine:a mine:b"),
        ("--tools", "mine:a mine:b"),
        ("--reward-funcs", "mine:a mine:b"),
        ("--endpoint", f"{URL} {URL}2"),
        ("--stop", f"END {'long' * 100}"),
        ("--columns", "level source"),
        ("--mix", "math=0.5 code=0.5"),
        ("--examples", """'{"prompt": "1", "response": "2"}' '{"prompt": "3", "response": "4"}'"""),
        *((flag, "a b") for flag in ("--eval", "--add", "--from", "--rollouts-from")),
    ],
    ids=lambda text: text[:20],
)
def test_values_listed_after_a_flag_are_all_its_own(build, flag, values):
    first, second = map(shlex.quote, shlex.split(values))
    pools, given = build(f"pool.jsonl {flag} {first} {flag} {second} --out run")
    assert pools == ("pool.jsonl",)
    assert [len(value) for name, value in given.items() if name != "out"] == [2]
    assert build(f"pool.jsonl {flag} {values} --out run") == (pools, given)
    assert build(f"pool.jsonl {flag}={values} --out run") == (pools, given)
    assert build(f"{flag} {values} --out run pool.jsonl") == (pools, given)


@pytest.mark.parametrize(
    "flags",
    [
        f"--endpoint {URL}",
        "--row-verifiers mine:a mine:b",
        "--band 0.1 0.9",
        "--no-eval",
        "--offline=false",
        "--no-thinking",
        "--chat-template-kwargs.enable_thinking false",
        """--chat-template-kwargs '{"enable_thinking": false}'""",
        "--eval a --",
    ],
)
def test_pools_may_follow_flags_where_that_is_plain(build, flags):
    pools = "pool.jsonl::gold=x hf:some/set"
    assert build(f"{flags} {pools}")[0] == tuple(pools.split())


@pytest.mark.parametrize("start", ["pool.jsonl", "--config a", "--from=a"])
def test_a_file_that_may_be_a_value_or_a_further_pool_is_refused(build, start):
    with pytest.raises(CycloptsError, match=r"put it before the flags.*--columns more\.jsonl"):
        build(f"{start} --columns level more.jsonl")


def test_other_commands_take_lists_too():
    assert parse(["plan", "--max-tokens", "256", "512"]).keywords["settings"].max_tokens == (256, 512)
    assert parse(["review", "run", "--compare", "math", "exact"]).keywords["compare"] == ("math", "exact")


@pytest.mark.parametrize(
    ("line", "ending"),
    [
        ("biuld", 'Did you mean "build"?'),
        ("build p --max-token=3", "There is no flag --max-token. Did you mean --max-tokens?"),
        ("build p --lisence MIT", "Did you mean --license?"),
        ("build p --no-no-eval", "There is no flag --no-no-eval."),
        ("build p --zzzz", "There is no flag --zzzz.\n"),
        ("export run --fromat trl", "Did you mean --format?"),
    ],
)
def test_a_misspelt_word_gets_the_nearest(line, ending, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(line.split())
    assert ending in capsys.readouterr().err
